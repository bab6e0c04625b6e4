/* Reads git's objects from folders that a command can write.
 *
 * The host's git unpacks them, since it knows packs and deltas. It runs in an empty repository of Cordon's with only
 * the object folders lent to it, so it sees no config, hook, ref, graft or remote of theirs, and has nothing to run or
 * fetch. It does not check what it unpacks, so each object is hashed here. */
#pragma once

#include "workspace/history/object_id.h"

#include <sys/types.h>

enum { OBJECTS_MAX_FOLDERS = 16 };

enum object_type { OBJECT_UNAVAILABLE, OBJECT_BLOB, OBJECT_TREE, OBJECT_COMMIT, OBJECT_TAG };

struct objects {
    /* Set by the owner, and borrowed. */
    const char *git;
    int history_folder;
    int folders[OBJECTS_MAX_FOLDERS];
    size_t folder_count;
    uint64_t deadline_ms;

    /* Zeroed at first. Git is started when it is needed. */
    pid_t pid;
    int socket;
    size_t id_size;
    struct buffer input;
    bool has_failed; /* nothing more can be read */
};

/* Replaces what `contents` held. An object that is missing, forged, over 16 MiB or late is unavailable. */
enum object_type objects_read(struct objects *objects, const struct object_id *id, struct buffer *contents);
void objects_close(struct objects *objects);
