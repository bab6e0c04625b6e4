/* The file that a caller's path means. It is found once, and held by descriptors from then on.
 *
 * `dir` is always opened by `path` with no link followed, so that what is judged by its path is what is acted on. */
#pragma once

#include "guest/linux/calls/request.h"
#include "workspace/journal/file_state.h"

/* With the time of birth, where the file system keeps one, since an inode's number is soon used again. */
struct file_identity {
    dev_t device;
    uint64_t inode;
    struct timespec born;
};

struct target {
    int dir;  /* -1 for a file that was reached by a descriptor, and is not where that says: it has no name */
    int file; /* -1 until target_file is called, unless it was reached by a descriptor */
    char name[NAME_MAX + 1];
    char entry[NAME_MAX + 2]; /* the name, with the caller's slash after it */
    bool is_literal;          /* the caller's path has no link or ".." */
    struct file_state state;  /* zeroed if nothing is there */
    struct file_identity identity;
    char path[PATH_MAX];
};

/* Only the descriptors need a value, and the rest is large. */
#define AUTO_TARGET(name)                                                                                              \
    __attribute__((cleanup(target_close))) struct target name;                                                         \
    (name).dir = (name).file = -1

/* These return 0 or an errno. The last name need not exist. An entry of "." or ".." is EINVAL. */
int target_resolve(const struct notification *call, const struct path_argument *argument, struct target *target);
/* For an absolute, clean path with no link on the way. */
int target_at(const char *path, struct target *target);
/* Takes the descriptor, and finds its name. */
int target_of_fd(int fd, struct target *target);
/* Reads the state again, after a change. */
int target_refresh(struct target *target);
int target_look_at(int dir, const char *name, struct file_state *state, struct file_identity *identity);

/* The file itself, perhaps path-only, which stays the target's. -1 with errno set. */
int target_file(struct target *target);
void target_close(struct target *target);
