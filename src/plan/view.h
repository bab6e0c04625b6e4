/* The files that a sandbox sees, as a list of entries that each provider builds in its own way. */
#pragma once

#include "base/list.h"

#include <limits.h>
#include <sys/stat.h>

enum { VIEW_MAX_ENTRIES = 2048 };

enum entry_kind {
    ENTRY_BIND,    /* the host's `source` */
    ENTRY_PRIVATE, /* a writable folder of the sandbox's own: empty and ending with it, or else kept */
    ENTRY_HIDDEN,  /* something that cannot be read, in place of what a parent would show */
    ENTRY_FOLDER,  /* a read-only folder that holds only the entries beneath it */
    ENTRY_LINK,    /* a symbolic link whose text is `source` */
    ENTRY_FILE,    /* a file whose contents are `source` */
    ENTRY_PROC,
    ENTRY_TERMINALS, /* a private /dev/pts */
};

/* Why an entry is there. Of two for one path, the later origin wins. */
enum origin {
    ORIGIN_SYSTEM,
    ORIGIN_TOOLCHAIN,
    ORIGIN_CACHE,
    ORIGIN_PRIVATE,
    ORIGIN_GENERATED,
    ORIGIN_DEVICE,
    ORIGIN_PIN,    /* a folder bound onto itself, so that what it holds cannot be moved away */
    ORIGIN_PARENT, /* a read-only folder on the way from a private one to the workspace or a grant */
    ORIGIN_GIT,
    ORIGIN_WORKSPACE,
    ORIGIN_WRITE,
    ORIGIN_READ,
    ORIGIN_SOCKET, /* see plan/socket_grants.h */
    ORIGIN_MOUNT,
    ORIGIN_PROTECT,
    ORIGIN_CORDON, /* Cordon's config, state and programs */
    ORIGIN_CREDENTIAL,
    ORIGIN_DENY,
};

struct entry {
    enum entry_kind kind;
    enum origin origin;
    char *path;   /* inside; absolute and clean, with no link on the way */
    char *source; /* for ENTRY_BIND, a host path with no link on the way; it may itself be one, to be bound as it is */
    bool writable;
    /* For ENTRY_BIND: if not NULL, writes go to an overlay whose folders "tree" and "work" are here. The stage's. */
    const char *overlay;
    /* For ENTRY_BIND: if not NULL, a package cache. The host's is not writable, and an overlay takes the writes. */
    const struct cache_kind *cache;
    /* For ENTRY_BIND: part of a private root. The host's is not writable, and an overlay takes the writes. */
    bool copy_on_write;
    /* For ENTRY_BIND: a mount of the host's within such a folder, which the overlay does not show. */
    bool covers_lower_layer;
    /* For ENTRY_PRIVATE: --keep-home. For a provider that can keep it, the keeper sets `source` and what follows. */
    bool is_home_to_keep;
    /* For ENTRY_PRIVATE: its files are the server's to keep, in `source`. */
    bool is_volume;
    /* Reached with the caller's own rights. For a caller who is root, the rest is as closed as for anyone. */
    bool as_caller;
    /* For ENTRY_HIDDEN: only root could read it, so it needs no hiding from another user. */
    bool root_only;
    /* Set by view_normalize. It hides what no parent shows, so that there is nothing to build. */
    bool idle;
    /* Set by view_normalize. The parent shows this very source, with no fewer rights, so that it can be bound from
     * there. */
    bool inherited;
    /* What was checked. A provider must refuse a source that is no longer this file. */
    mode_t mode;
    uid_t uid;
    gid_t gid;
    dev_t device;
    ino_t inode;
};

/* After view_normalize, parents come before their children and no two entries share a path. */
struct view {
    struct entry *entries;
    size_t count;
    bool failed; /* out of memory, or over VIEW_MAX_ENTRIES */
};

/* Copies `entry` and its strings, unless the view has a stronger one for that path. `status` may be NULL. */
void view_add(struct view *view, struct entry entry, const struct stat *status);
void view_remove(struct view *view, struct entry *entry);
void view_normalize(struct view *view);
void view_free(struct view *view);

/* The most specific entry at or above `path`, links aside; NULL where nothing is visible. */
const struct entry *view_find(const struct view *view, const char *path);
/* The same, from the entry's parent folder up. */
const struct entry *view_parent(const struct view *view, const struct entry *entry);
/* The same, but past what is idle: the entry that this one is built in. */
const struct entry *view_mounted_parent(const struct view *view, const struct entry *entry);

bool view_has_caches(const struct view *view);
/* Or NULL. */
struct entry *view_home_to_keep(struct view *view);
/* Whether `entry`, which may be NULL, is a kept home or a volume. A provider binds its source. In a home the keeper has
 * made the mount points, links and generated files already, and a volume has none. */
bool entry_is_kept(const struct entry *entry);

/* The host's path behind `path`, which lies within the ENTRY_BIND `entry`. */
bool entry_source_of(const struct entry *entry, const char *path, char out[PATH_MAX]);

/* Whether an image brings its own in place of this entry. */
bool entry_comes_with_image(const struct entry *entry);

const char *origin_name(enum origin origin);
