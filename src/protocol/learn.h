/* What a guest and a keeper say to each other while `cordon learn` runs a command (see sandbox/learn/learning.h).
 *
 * After the set-up the keeper sends GUEST_LEARN with a socket. On that the guest asks, one question at a time, and the
 * keeper answers. Paths are absolute and clean, with no link on the way.
 *
 *   LEARN_LOOK   is answered by   [LEARN_ENTRY] LEARN_END
 *   LEARN_FETCH  is answered by   LEARN_ENTRY... LEARN_END for a folder, and LEARN_BYTES... LEARN_END for a file */
#pragma once

#include "protocol/guest.h"

#include <sys/stat.h>

enum learn_message_type {
    /* keeper: four lists of strings: the private folders, the writable and the read-only grants, and variables */
    GUEST_LEARN = RANGE_GUEST + 0xc0,

    LEARN_LOOK,    /* guest: a path that is missing inside */
    LEARN_FETCH,   /* guest: a path whose contents the command is about to read */
    LEARN_USED,    /* guest: a path; the id is an enum learn_use */
    LEARN_MENTION, /* guest: the path of a file; the id is the place in the list of a variable that it names */
    LEARN_FULL,    /* guest: the command has used more than LEARN_MAX_PATHS, and further ones go unnoticed */

    LEARN_ENTRY, /* keeper: struct learn_entry */
    LEARN_BYTES, /* keeper: the next part of a file */
    LEARN_END,   /* keeper: the id is 0, or 1 if the contents are refused */
};

enum learn_use {
    USE_LOOK,        /* as by stat, access, readlink or chdir */
    USE_WRITE,       /* a file that exists is changed in place */
    USE_CHANGE_NAME, /* the name is made, removed or replaced */
    USE_MAKE_FOLDER, /* whether or not it exists */
    USE_COUNT,
};

enum { LEARN_MAX_PATHS = 200000, LEARN_MAX_PATH_BYTES = 64 << 20 /* of them all */, LEARN_MAX_VARIABLES = 512 };

/* A file, folder or link of the host's. It borrows its strings. */
struct learn_entry {
    const char *name, *link_text;
    mode_t mode;
    uint64_t size_bytes;
    struct timespec modified;
};

void learn_entry_put(struct buffer *body, const struct learn_entry *entry);
/* False if it is malformed. */
bool learn_entry_get(struct cursor *body, struct learn_entry *entry);

/* Calls `found` for each word of `text` that is one of `names`, which are sorted. */
void learn_find_names(const struct strings *names, struct cursor text, void (*found)(void *owner, size_t index),
                      void *owner);
