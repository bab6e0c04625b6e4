/* A list of changes to trees of files: for each path, what the host had and what is staged to take its place. */
#pragma once

#include "base/buffer.h"
#include "workspace/journal/file_state.h"

enum {
    CHANGES_MAX_COUNT = 4 * 1000 * 1000,
    /* Up to this many changes are flushed one by one. More are flushed with their whole file system, which takes one
     * wait for the disk but also writes out everybody else's data. */
    CHANGES_FLUSH_SINGLY_MAX = 128,
};

/* What the host did to the same path meanwhile. */
enum conflict {
    CONFLICT_NONE,
    CONFLICT_CHANGED,
    CONFLICT_DELETED,
    CONFLICT_CREATED,
    CONFLICT_FILLED,   /* it added to a folder that the stage removes */
    CONFLICT_IN_USE,   /* it has the file open for writing, or locked */
    CONFLICT_UNSEALED, /* nothing, but what would replace its file may be damaged */
};
/* Why a change is never committed. */
enum hold {
    HOLD_NONE,
    HOLD_PROTECTED,
    HOLD_SPECIAL,
    HOLD_TOO_DEEP,
    HOLD_UNFINISHED,
    /* From here on, it is a removal that would lose something of the host's. */
    HOLD_MOVED,    /* to a place that is held back */
    HOLD_LEFT_OUT, /* of the copy or the snapshot, so the sandbox never saw it */
    HOLD_UNSEALED, /* it may be the work of a power cut */
};

/* The order in which a journal swaps changes in. Git reads a reference and then its objects, so those come first and go
 * last. */
enum swap_order {
    SWAP_NEW_OBJECTS,
    SWAP_FILES,
    SWAP_REPOSITORY,
    SWAP_OLD_OBJECTS,
    SWAP_NEVER, /* no change, but a read-only folder that is made writable meanwhile */
};

enum { SHA256_BYTES = 32 };

struct change {
    char *path; /* from its root, which is never itself a change */
    uint8_t root;
    struct file_state base, staged;
    uint8_t seen_conflict; /* one that `base` cannot show, since it came before `base` was taken */
    bool too_deep;
    bool unsealed;         /* it was listed without being flushed first: see stage/seal.h */
    bool xattrs_changed;   /* by the sandbox; otherwise what replaces a file gets those of the host's */
    bool xattrs_copied;    /* in a manifest: the copy began with the host's */
    bool placeholder;      /* the copy or the snapshot has it empty, in place of something hidden or unreadable */
    bool has_index_digest; /* of what the host's git index listed, which git rewrites without changing */
    uint8_t index_digest[SHA256_BYTES];
    uint8_t swap_order; /* in a journal: an enum swap_order */

    /* Not stored: found again by each review. */
    struct file_state host;
    uint8_t conflict, hold;
    const char *guarded; /* why it needs the user's say, in static text; or NULL. Whether or not that has been given */
    const char *moved_from; /* borrowed: the path that a folder had before a step moved it; or NULL */
    void *sides[2];         /* borrowed: where a step has the old side and the new one */
    bool in_git;
    uint16_t git_length; /* of the outermost git folder's path */
    bool left_out;       /* the host has it in a folder that the stage removes, and the stage never had it */
    bool moved;          /* what the host has here is now at a place that is held back */
    bool unchanged;      /* during a scan: see change_may_be_linked */
    bool folder_changed; /* during a scan: it seems new, in a folder where the host has added or removed a name */
    bool marked;
};

/* Once sorted, what is beneath a folder directly follows it. */
struct changes {
    struct change *items;
    size_t count;
};

#define AUTO_CHANGES __attribute__((cleanup(changes_free))) struct changes

/* Adds a copy of `change`, with its path. */
int changes_add(struct changes *changes, const struct change *change, cordon_error *error);
void changes_sort(struct changes *changes);
void changes_drop_marked(struct changes *changes);
/* Of a sorted list, none of which is marked. */
void changes_drop_repeats(struct changes *changes);
void changes_free(struct changes *changes);
struct change *changes_find(const struct changes *changes, size_t root, const char *path);
/* The change to the folder that holds `change`, if there is one. */
struct change *changes_parent(const struct changes *changes, const struct change *change);
/* The first change after `change` that is not beneath it. */
struct change *changes_beyond(const struct changes *changes, const struct change *change);

/* Whether a scan must list a file that has not changed, as `unchanged`, since another change may be a link to it. */
bool change_may_be_linked(const struct change *change);
/* Drops the `unchanged` files again whose other names have not changed either. */
int changes_drop_unchanged_links(struct changes *changes, cordon_error *error);

void changes_put(struct buffer *out, const struct changes *changes);
/* Refuses a list that is out of order, or has a path that could leave its root. */
int changes_get(struct cursor *bytes, size_t root_count, struct changes *changes, cordon_error *error);
