/* Reads and sets who may use a file, for a broker that has no numbers for other users and groups.
 *
 * An ordinary user's keeper has that user's rights, and the kernel is the judge. Root's changes only files that the
 * sandbox owns, and gives one away only in place of another, with no more rights than that had.
 *
 * These return -1 with errno set. */
#pragma once

#include "sandbox/guard/state.h"

#include <sys/stat.h>

struct access_file {
    int fd; /* path-only, by way of the host's own mounts */
    struct stat status;
    bool is_writable;  /* the sandbox has it on a writable mount */
    bool is_id_mapped; /* it is root's sandbox, to which the two below appear as its own */
    uid_t user;
    gid_t group;
};

#define AUTO_ACCESS_FILE(name) __attribute__((cleanup(guard_access_close))) struct access_file name = { .fd = -1 }

/* Opens a file or folder of a root, provided that `proof`, which came from the sandbox, is a descriptor of it. */
int guard_access_open(const struct guard_service *service, const struct root_file *name, int proof,
                      struct access_file *file);
void guard_access_close(struct access_file *file);

/* The ids in these are as the sandbox would see them if it had numbers for all. `kind` is an enum acl_kind. */
int guard_access_read_acl(const struct access_file *file, uint8_t kind, struct buffer *acl);
int guard_access_write_acl(const struct access_file *file, uint8_t kind, struct buffer *acl);

/* Gives it the group that all of the open files have. */
int guard_access_copy_group(const struct access_file *file, const int *models, size_t count);
/* Gives a file that is to replace `old` the mode, and that one's group and owner, and perhaps its ACL. Where one of
 * those cannot be given, the mode is narrowed instead. */
int guard_access_pass_on(const struct access_file *old, const struct access_file *file, mode_t mode, bool with_acl);
