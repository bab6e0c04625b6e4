/* The commands of a long-lived sandbox. Each is known for as long as it has a process; a detached one is remembered
 * for longer, with its output. */
#pragma once

#include "sandbox/supervisor/connection.h"
#include "sandbox/supervisor/output_buffer.h"

enum { MAX_FINISHED_EXECS = 64 };

/* The keeper's end of one of a detached command's outputs. */
struct source {
    struct detached *detached;
    enum cordon_stream stream;
    int fd;
    struct watch watch;
};

enum { SOURCE_COUNT = 3 }; /* stdout, stderr and the terminal */

struct detached {
    struct exec *exec;
    struct source sources[SOURCE_COUNT];
    struct backlog backlog;
    int input;
    bool input_is_terminal;
    bool awaits_reader;
    struct timer reader_patience;
};

struct exec {
    struct exec *next;
    struct resident *resident;
    uint64_t number;
    int64_t started_at_ms;
    struct job *job;           /* NULL once it has no process */
    json_t *description;       /* what the job would say, once that has gone */
    json_t *result;            /* NULL while the command runs */
    struct detached *detached; /* NULL for one that has a caller */
    bool from_profile;
};

/* execs.c */

extern const struct keeper_observer execs_observer;

/* job_start for a command that has no caller. The descriptors that it takes become -1. */
struct exec *exec_start(struct resident *resident, struct command *command, int fds[JOB_FD_COUNT],
                        const struct job_listener *listener, void *owner, cordon_error *error);
size_t execs_running(const struct resident *resident);
json_t *execs_json(const struct resident *resident, unsigned flags);
/* Serves a request that names an exec. */
int execs_serve(struct connection *connection, struct message *message, cordon_error *error);
/* Kills all but the profile's, and waits a bounded time for their end. */
void execs_stop(struct resident *resident);

/* detached.c */

/* Serves a CALLER_EXEC. */
int detached_start(struct connection *connection, struct message *message, cordon_error *error);
/* Drops old output, and reads more unless a reader still needs what would have to go. */
void detached_flow(struct exec *exec);
/* Nothing of the command is left to write or read. */
void detached_close(struct exec *exec);
void detached_free(struct detached *detached);

int feed_start(struct connection *connection, struct exec *exec, struct cursor *bytes, cordon_error *error);
int feed_close(struct connection *connection, struct exec *exec, cordon_error *error);
void feed_stop(struct feed *feed);
