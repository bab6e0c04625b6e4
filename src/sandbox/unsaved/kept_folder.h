/* The folders under kept/ in the state folder, each with the unsaved files of one sandbox. They are plain copies, for
 * the user to take or remove. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdint.h>

enum { KEPT_DAYS = 7, KEPT_MAX_GIB = 1, KEPT_TOTAL_MAX_GIB = 4 };

struct kept_folder {
    char path[PATH_MAX]; /* "" until it is made */
    uint64_t allowed_bytes;
};

/* Removes the expired folders, but none to make room, and makes a new one whose name starts with `prefix`. */
int kept_folder_make(struct kept_folder *folder, const char *prefix, cordon_error *error);
/* What may still be added to it, as unsaved_room_for counts. */
uint64_t kept_folder_room_bytes(const struct kept_folder *folder);
