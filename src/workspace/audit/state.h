/* What an audit remembers from before the commands, and whom it tells of what it finds. Paths are the host's. */
#pragma once

#include "workspace/guard/guard.h"
#include "workspace/journal/file_state.h"

enum audit_mount {
    MOUNT_NONE,
    MOUNT_INTACT,
    MOUNT_LOST, /* and that has yet to be told */
};

/* A path that the plan protects or denies, whether or not it exists. */
struct listed_path {
    char *path;
    char *link_text; /* if it is a link */
    struct file_state state;
    uint8_t mount;  /* enum audit_mount */
    bool set_aside; /* something on the host runs or trusts it, and it is safe to move away */
    bool denied, unreachable;
};

/* A guarded file, or a folder on the way to one, as it was. The contents have the mode 0 if they could not be kept. */
struct audit_copy {
    char *path;
    struct file_state state;
    struct guard_contents contents;
};

/* It owns all of this. Zeroed is empty. */
struct audit {
    struct guard_setup setup; /* its roots are searched; with none, only the listed paths are checked */
    struct listed_path *listed;
    size_t listed_count;
    struct audit_copy *copies;
    size_t copy_count;
    bool has_all_copies;   /* of what lies on the way from the top of a root to a guarded name */
    struct timespec since; /* when the commands began, by the clock that stamps files */
};

struct audit_listener {
    void (*found)(void *owner, const char *path, const char *what, const char *remedy);
    /* These two may be NULL. */
    void (*mount_lost)(void *owner, const struct listed_path *listed);
    /* Whether the user's history has had the contents of the regular file `fd` at `path`. */
    bool (*is_in_history)(void *owner, const char *path, mode_t mode, int fd);
    void *owner;
};

/* What lstat says, with nothing there as a zeroed state. False, with errno set, if that cannot be told. */
bool audit_state_read_path(const char *path, struct file_state *state);
/* Whether nothing was done to it in between. What a folder holds does not count. */
bool audit_state_is_same(const struct file_state *before, const struct file_state *now);
const struct audit_copy *audit_state_find_copy(const struct audit *audit, const char *path);
/* Whether a mount has kept every command from this very path. */
bool audit_state_is_mounted(const struct audit *audit, const char *path);

void audit_state_put(struct buffer *out, const struct audit *audit);
/* Fills a zeroed audit. False if the bytes are damaged or of another version. */
bool audit_state_get(struct cursor *bytes, struct audit *audit);
void audit_state_drop_copies(struct audit *audit);
void audit_state_free(struct audit *audit);
