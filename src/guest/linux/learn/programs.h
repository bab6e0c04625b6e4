/* What the kernel opens by itself when it executes a program. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The interpreter of a script, or the loader of a 64-bit ELF file. False if it has none. */
bool programs_find_interpreter(const char *path, char out[PATH_MAX]);
