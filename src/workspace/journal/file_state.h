/* What is remembered of a file, so that it can later be told whether anything was done to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum { ANY_EXECUTE = S_IXUSR | S_IXGRP | S_IXOTH };

/* Zeroed is "nothing there". */
struct file_state {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t inode, size_bytes;
    struct timespec modified, changed;
    uint32_t link_count; /* not stored */
};

/* Of a link itself. Nothing there is success, with a zeroed state; these return -1 with errno set. */
int file_state_at(int dir, const char *name, struct file_state *state);
/* Returns 0 where the folder that would hold `path` is missing, else 1. */
int file_state_beneath(int top, const char *path, struct file_state *state);
/* Whether nothing at all was done to it in between. A folder's contents do not count. */
bool file_state_untouched(const struct file_state *before, const struct file_state *after);
/* The same, but for the change time, which even a rename moves on. */
bool file_state_alike(const struct file_state *a, const struct file_state *b);
/* The type and the permissions that a commit gives: never setuid, and setgid only on a folder. */
mode_t file_mode_to_commit(mode_t mode);
/* The permissions that a command's chmod gives a file of `type`: setuid and setgid only to a folder. */
mode_t file_mode_to_set(mode_t type, mode_t wanted);
int file_time_compare(struct timespec a, struct timespec b);
