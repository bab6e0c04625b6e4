/* The host's files that the command has asked for: whether it may have a copy of each, and what it did with them.
 *
 * Every path comes from the guest and is hostile. One is judged a name at a time, no link is followed, and nothing
 * beneath a name that is withheld is looked at. */
#pragma once

#include "sandbox/learn/linked_settings.h"

enum withheld {
    NOT_WITHHELD,
    WITHHELD_SILENTLY, /* the sandbox has its own there, or it is no file, folder, link or socket */
    WITHHELD_CREDENTIAL,
    WITHHELD_SECRET, /* by its name or its contents */
    WITHHELD_STATE,
    WITHHELD_DENIED,
    WITHHELD_BY_CONFIG,
    WITHHELD_CACHE,
    WITHHELD_SOCKET,
    WITHHELD_FROM_ROOT, /* the caller can read it only by being root */
};

enum file_use {
    FILE_ASKED_FOR = 1 << 0,
    FILE_LOOKED_AT = 1 << 1,
    FILE_READ = 1 << 2,    /* or listed */
    FILE_WRITTEN = 1 << 3, /* for a folder, a name in it was made or removed */
    FILE_MADE = 1 << 4,    /* the command makes this folder where it is missing */
    FILE_NOT_COPIED = 1 << 5,
};

struct host_file {
    char *path;
    struct host_file *parent;
    size_t index;
    struct stat status; /* its mode is 0 if there is no such file */
    enum withheld withheld;
    bool is_inspected;
    unsigned uses;
    char *first_written; /* the path of what was first changed in a folder, or NULL */
};

struct host_files {
    struct planner planner; /* of the policy as it was given */
    struct linked_settings linked;
    struct host_file **items; /* parents come before their children */
    size_t count, path_bytes;
    json_t *indexes; /* of the items, by path */
    bool overflowed;
};

/* Borrows the plan. */
void host_files_init(struct host_files *files, struct plan *plan);
void host_files_free(struct host_files *files);

/* The file at an absolute, clean path; or else the first on the way to it that is withheld, missing or no folder. NULL
 * when there is no room. */
struct host_file *host_files_find(struct host_files *files, const char *path);
/* Withholds a file whose contents look secret. */
void host_files_inspect(const struct host_files *files, struct host_file *file);

static inline bool host_file_is_shown(const struct host_file *file)
{
    return file->status.st_mode && !file->withheld;
}

/* These return -1 with errno set, also where the path has come to mean another file. */
int host_file_open(const struct host_file *file);
int host_file_read_link(const struct host_file *file, char out[PATH_MAX]);
/* Calls `visit` for each entry of a folder, until that returns false. */
int host_files_list(struct host_files *files, const struct host_file *folder,
                    bool (*visit)(void *owner, struct host_file *entry), void *owner);
