/* The commands of a long-lived sandbox. Each is known for as long as it has a process; a detached one is remembered
 * for longer, with its output. keeper_events.h adds and removes them. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

enum { MAX_FINISHED_EXECS = 64 };

struct exec {
    struct exec *next;
    struct supervisor *supervisor;
    uint64_t number;
    int64_t started_at_ms;
    struct job *job;           /* NULL once it has no process */
    json_t *description;       /* what the job would say, once that has gone */
    json_t *result;            /* NULL while the command runs */
    struct detached *detached; /* NULL for one that has a caller */
    bool from_profile;
};

/* Adds nothing when out of memory. */
void exec_table_add(struct supervisor *supervisor, struct job *job);
/* One from a snapshot, which has no job. NULL when out of memory. */
struct exec *exec_table_add_finished(struct supervisor *supervisor, uint64_t number);
struct exec *exec_table_find(struct supervisor *supervisor, uint64_t number);
/* For an exec that stays when its job is about to be freed. */
void exec_table_drop_job(struct exec *exec);
/* Frees all of it but `detached`. */
void exec_table_remove(struct exec *exec);

/* keeper_start_job for a command that has no caller. The descriptors that it takes become -1. */
struct exec *exec_table_start(struct supervisor *supervisor, struct command *command, int fds[JOB_FD_COUNT],
                              const struct job_listener *listener, void *owner, cordon_error *error);
/* Kills all but the profile's, and waits a bounded time for their end. */
void exec_table_stop_all(struct supervisor *supervisor);

size_t exec_table_count_running(const struct supervisor *supervisor);
/* What its job says of it, or said. */
json_t *exec_table_describe(const struct exec *exec);
/* `flags` are enum cordon_ps_flag. */
json_t *exec_table_json(const struct supervisor *supervisor, unsigned flags);
