/* Unsaved files: what commands wrote to a place that looks like the host's, but that ends with the sandbox.
 *
 * After the set-up the keeper sends GUEST_WATCH_UNSAVED, a list of u8 enum unsaved_kind and a string path inside. When
 * the command of a one-shot sandbox has ended, the guest sends GUEST_UNSAVED_FOUND if there seem to be any. The keeper
 * fetches them with FILES_UNSAVED_OUT, in which it sends what is in brackets:
 *
 *   operation = (DATA(u32 place in the list, names found) [DATA(u64 room in bytes)] tree DATA(names left out))... DONE
 *   names     = u32 how many, and the first UNSAVED_MAX_NAMES of them as strings, from the top of the tree */
#pragma once

#include "protocol/guest.h"

enum unsaved_message_type {
    GUEST_WATCH_UNSAVED = RANGE_GUEST + 0x60, /* which an older guest passes over */
    GUEST_UNSAVED_FOUND,
    FILES_UNSAVED_OUT = RANGE_FILES + 0x60,
};

enum unsaved_kind {
    /* Each of these is the top of a tree. */
    UNSAVED_HOME,         /* all but the folders and histories that tools keep there */
    UNSAVED_WORKSPACE,    /* all of it */
    UNSAVED_GRANTED_FILE, /* if it was written and the host has since replaced it; in the home, also the files beside it
                           */
    /* These say what counts within one. */
    UNSAVED_BESIDE_WORKSPACE, /* all in this folder, though it is a tool's */
    UNSAVED_INITIAL_FILE,     /* Cordon made it, so only if it has changed */
    UNSAVED_IGNORED,          /* nothing at or beneath it */
};

enum { UNSAVED_MAX_NAMES = 8, UNSAVED_BLOCK_BYTES = 4096 };

/* The room that a file, folder or link takes. Even an empty one takes some, which limits their number too. */
static inline uint64_t unsaved_room_for(uint64_t size_bytes)
{
    return (size_bytes / UNSAVED_BLOCK_BYTES + 1) * UNSAVED_BLOCK_BYTES;
}
