/* Reads git's index. Even `git status` rewrites it, to refresh the times and inodes that it caches. Telling that apart
 * from a real change keeps a look at the repository, inside or outside, from counting as a change or a conflict. */
#pragma once

#include "workspace/journal/changes.h"

/* The SHA-256 of what a git index lists, without its cached times and inodes. False for one that is not understood. */
bool git_index_digest(struct cursor index, uint8_t out[SHA256_BYTES]);
bool git_index_digest_of(int fd, uint8_t out[SHA256_BYTES]);
/* Adds the paths that it lists, as far as it is understood. */
void git_index_list(int fd, struct strings *paths);
