/* Reading the files of /proc. */
#pragma once

#include <stdint.h>

/* A figure such as "\nMemTotal:" in a file's text, in bytes if it has a unit; 0 if there is none. */
uint64_t proc_figure(const char *text, const char *name);
