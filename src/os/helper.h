/* The processes that Cordon starts for itself. Each does one job, and all are started in the one way.
 *
 * A job is a main function in one of four programs, which picks it by the end of argv[0], as busybox does:
 *
 *   cordon                  the keeper of a long-lived sandbox, which needs the command's AppArmor profile
 *   cordon-helper-static    jobs that must run in any root, or start at once
 *   cordon-helper-dynamic   jobs that need the name service or another shared library
 *   cordon-helper-tls       the job that needs a TLS library and an HTTP parser, which no other then loads
 *
 * A folder adds a job to `jobs` in its meson.build. The main function of "cordon-vm-init" is vm_init_main. */
#pragma once

#include "base/buffer.h"
#include "build_lists.h"

#include <limits.h>
#include <sys/types.h>

enum { HELPER_SOCKET_FD = 3, HELPER_MAX_FDS = 16 };

/* A helper has a session of its own, so that no signal from a terminal reaches it. */
struct helper {
    const char *job;
    const char *const *arguments; /* NULL after the last; or NULL */
    const int *fds;               /* as in struct program */
    size_t fd_count;
    bool clears_environment;
    /* The job goes on in a child of the process that is started, so that it is no child of the caller's. */
    bool detaches;
};

/* The caller reaps `*pid`. For a helper that detaches `pid` may be NULL, and then nothing is left to reap. */
int helper_start(const struct helper *helper, pid_t *pid, cordon_error *error);
/* The same, with a socket of `type` as the helper's HELPER_SOCKET_FD. Returns the other end. */
int helper_connect(const struct helper *helper, int type, pid_t *pid, cordon_error *error);
/* Runs a job to its end, as program_run does. */
int helper_run(const struct helper *helper, uint64_t timeout_ms, struct buffer *output, cordon_error *error);
/* Becomes the job, with this process's descriptors and session. Returns only on failure. */
int helper_exec(const struct helper *helper, cordon_error *error);
/* The program that holds a job, for those who copy it into a sandbox. The copy's name must end with the job's. */
int helper_program(const char *job, char out[PATH_MAX], cordon_error *error);

struct helper_job {
    const char *name;
    int (*main)(int argc, char **argv);
};

#define HELPER_JOB(name, function) { name, function },
#define HELPER_DECLARE(name, function) int function(int argc, char **argv);
COMMAND_JOBS(HELPER_DECLARE)
STATIC_JOBS(HELPER_DECLARE)
DYNAMIC_JOBS(HELPER_DECLARE)
TLS_JOBS(HELPER_DECLARE)

/* For main. Runs the job that argv[0] names and exits; returns if it names none. */
void helper_dispatch(const struct helper_job *jobs, size_t count, int argc, char **argv);
