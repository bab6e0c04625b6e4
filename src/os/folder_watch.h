/* Tells of changes to the names in folders, through a descriptor that is readable while there is news. It never blocks.
 * These return -1 with errno set. */
#pragma once

#include <stdbool.h>

enum folder_watch_kind {
    FOLDER_WATCH_ADDED = 1 << 0,      /* a name was made, or moved in */
    FOLDER_WATCH_REMOVED = 1 << 1,    /* or moved out */
    FOLDER_WATCH_ATTRIBUTES = 1 << 2, /* times, mode or owner; a file can be watched for these too */
};

struct folder_change {
    bool overflowed;  /* changes have been lost, anywhere; nothing else is set then */
    int id;           /* from folder_watch_add */
    const char *name; /* NULL if it is about the watched folder itself, which may have gone */
};

int folder_watch_open(void);
/* Watches `name` in `dir`, or `dir` itself if that is NULL. Returns a small id, which is the same for the same folder.
 */
int folder_watch_add(int watch, int dir, const char *name, unsigned kinds);
/* Calls `changed` for each of one batch of changes. Returns 1, or 0 if none was waiting. */
int folder_watch_read(int watch, void (*changed)(void *owner, const struct folder_change *change), void *owner);
