/* Shared libraries that are loaded by the job that uses them. Linking libcurl would cost every job 6.6 ms. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct library_symbol {
    const char *name;
    void *pointer; /* to the function pointer that is to be set */
};

/* The library stays loaded. `package` is what the error tells the user to install. */
int library_load(const char *soname, const char *package, const struct library_symbol *symbols, size_t count,
                 cordon_error *error);
