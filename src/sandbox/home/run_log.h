/* What a run has done to a kept home, and what must be undone before the next one. It lies outside the home, out of a
 * command's reach, and each change is logged before it is made, so that it serves after a kill too.
 *
 * The file starts with the guest's process identity, padded with NULs. Each change follows as a u8 kind and a path from
 * the home. These return -1 with errno set. */
#pragma once

#include "base/buffer.h"
#include "os/process_identity.h"

enum placed_kind {
    PLACED_FOLDER = 'd',
    PLACED_MOUNT_POINT = 'm', /* an empty file */
    PLACED_FILE = 'f',        /* a generated file or a link */
    PLACED_ASIDE = 'a',       /* what had this name has been renamed */
};

struct run_log {
    char guest[PROCESS_IDENTITY_SIZE]; /* "" if none was started, or it is known to have ended */
    struct strings changes;            /* oldest first; each is its kind's character and then the path */
};

/* `home` is the folder of a struct home. Returns the log's descriptor. */
int run_log_open(int home);
int run_log_read(int fd, struct run_log *log);
void run_log_free(struct run_log *log);

int run_log_set_guest(int fd, pid_t guest);
int run_log_add(int fd, enum placed_kind kind, const char *path);
/* Leaves it with no guest, and only these changes. */
int run_log_restart(int fd, const struct strings *changes);
