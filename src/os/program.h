/* Starting other programs on the host, safely from any thread: always by argument vector, never through a shell. */
#pragma once

#include "base/buffer.h"

#include <limits.h>
#include <sys/types.h>

enum { PROGRAM_MAX_FDS = 1024 };

struct program {
    const char *path; /* NULL for argv[0] */
    const char *const *argv;
    const char *const *envp; /* NULL inherits */
    const int *fds; /* fds[i] becomes descriptor i; -1, or none for stdio, is /dev/null. The rest are closed. */
    size_t fd_count;
    bool own_session;
};

/* The child starts with default, unblocked signals. The caller must reap it. */
int program_start(const struct program *program, pid_t *pid, cordon_error *error);
/* Reaps, and returns the status as a shell gives it; -1 if the host program reaped the child first. */
int program_wait(pid_t pid);
/* Runs to the end, appending stdout and stderr (at most 1 MiB) to `output`. Returns the exit status. */
int program_run(const struct program *program, uint64_t timeout_ms, struct buffer *output, cordon_error *error);

/* Looks in the system's folders and then along PATH, passing over relative entries and whatever lies within
 * `untrusted` (the workspace, or NULL). */
int program_find(const char *name, const char *untrusted, char out[PATH_MAX], cordon_error *error);
/* The same, but PATH comes first: for a program whose version is the user's to choose. */
int program_find_chosen(const char *name, const char *untrusted, char out[PATH_MAX], cordon_error *error);
