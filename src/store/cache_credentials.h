/* Tells by appearance whether a file of a package cache holds a credential. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads the last `tail_bytes` of the file, or with 0 all of it. What cannot be read is taken to hold one. */
bool cache_file_holds_credential(int dir, const char *name, size_t tail_bytes);
