/* The list that every step after the sandbox works on: for each path, what the host had and what the stage has. */
#pragma once

#include "os/locate.h"
#include "workspace/stage/folder.h"

/* Zeroed is "nothing there". */
struct facts {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t inode, size_bytes;
    struct timespec modified, changed;
    uint32_t link_count; /* not stored */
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
    HOLD_LEFT_OUT, /* of the copy, so the sandbox never saw it */
    HOLD_UNSEALED, /* it may be the work of a power cut */
};

enum { SHA256_BYTES = 32 };

struct change {
    char *path; /* from its root, which is never itself a change */
    uint8_t root;
    struct facts base, staged;
    uint8_t seen_conflict; /* one that `base` cannot show, since it came before `base` was taken */
    bool too_deep;
    bool unsealed;         /* see seal.c */
    bool xattrs_changed;   /* by the sandbox; otherwise what replaces a file gets those of the host's */
    bool xattrs_copied;    /* in a manifest: the copy began with the host's */
    bool stand_in;         /* in a manifest: the copy is empty, in place of something hidden or unreadable */
    bool has_index_digest; /* of what the host's git index listed, which git rewrites without changing */
    uint8_t index_digest[SHA256_BYTES];
    uint8_t turn; /* in a journal: changes are swapped in by turns */

    /* Not stored: found again by each review. */
    struct facts host;
    uint8_t conflict, hold;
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
/* Drops the `unchanged` files again whose other names are no news either. */
int changes_settle_links(struct changes *changes, cordon_error *error);

void changes_put(struct buffer *out, const struct changes *changes);
/* Refuses a list that is out of order, or has a path that could leave its root. */
int changes_get(struct cursor *bytes, size_t root_count, struct changes *changes, cordon_error *error);
/* A file in the stage's folder. Only a `durable` one waits for the disk. A missing one is CORDON_ERROR_NOT_FOUND. */
int changes_save(const struct stage *stage, const char *name, const struct changes *changes, bool durable,
                 cordon_error *error);
int changes_load(const struct stage *stage, const char *name, struct changes *changes, cordon_error *error);

struct facts facts_of(const struct stat *status);
/* Of a link itself. Nothing there is success, with zeroed facts; these return -1 with errno set. */
int facts_at(int dir, const char *name, struct facts *facts);
/* Returns 0 where the folder that would hold `path` is missing, else 1. */
int facts_beneath(int top, const char *path, struct facts *facts);
/* Whether nothing at all was done to it in between. A folder's contents do not count. */
bool facts_untouched(const struct facts *before, const struct facts *after);
/* The same, but for the change time, which even a rename moves on. */
bool facts_alike(const struct facts *a, const struct facts *b);
/* The type and the permissions that a commit gives: never setuid, and setgid only on a folder. */
mode_t committed_mode(mode_t mode);

/* Opens the tree of a root in the stage. */
int stage_open_tree(const struct stage *stage, size_t root);
/* Opens the stage's or the host's regular file, or else its folder. */
int change_open_staged(const struct stage *stage, const struct change *change);
int change_open_host(const struct stage *stage, const struct change *change);
int change_locate_staged(const struct stage *stage, const struct change *change, struct location *location);
int change_locate_host(const struct stage *stage, const struct change *change, struct location *location);
/* Whether the stage has what the host has now, as told by `host`. What cannot be read differs. */
bool change_is_void(const struct stage *stage, const struct change *change, const struct facts *host);
/* Whether a file or folder that both sides have differs in its extended attributes. */
bool change_alters_xattrs(const struct stage *stage, const struct change *change);
/* Relative for the workspace, and absolute for another root. */
const char *change_label(const struct stage *stage, const struct change *change, char out[2 * PATH_MAX]);

/* Copies all of a file, sharing its blocks where the file system can. Returns -1 with errno set. */
int copy_contents(int from, int to);
/* The SHA-256 of what a git index lists, without its cached times and inodes. False for one that is not understood. */
bool git_index_digest(struct cursor index, uint8_t out[SHA256_BYTES]);
bool git_index_digest_of(int fd, uint8_t out[SHA256_BYTES]);
/* Adds the paths that it lists, as far as it is understood. */
void git_index_list(int fd, struct strings *paths);
bool is_git_index(const struct change *change);
