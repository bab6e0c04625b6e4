/* Shows how far the copy of a workspace has got. */
#pragma once

#include <stdint.h>

/* Draws a bar on stderr, if that is a terminal and the copy is not over at once. */
void progress_show_copy(uint64_t done, uint64_t total);
