#pragma once

#include <stdint.h>

/* A stage_progress that draws a bar on stderr, if that is a terminal and the copy is not over at once. */
void show_copy_progress(uint64_t done, uint64_t total);
