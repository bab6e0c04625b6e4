/* A command whose other end is the supervisor itself, which holds its output and takes its input. */
#pragma once

#include "sandbox/supervisor/exec_table.h"
#include "sandbox/supervisor/output_buffer.h"

/* The supervisor's end of one of the command's outputs. */
struct detached_source {
    struct detached *detached;
    enum cordon_stream stream;
    int fd;
    struct watch watch;
};

enum { DETACHED_SOURCE_COUNT = 3 }; /* stdout, stderr and the terminal */

struct detached {
    struct exec *exec;
    struct detached_source sources[DETACHED_SOURCE_COUNT];
    struct output_buffer output;
    int input;
    bool input_is_terminal;
    bool awaits_reader; /* no output is dropped until the first has come, or the timer is due */
    struct timer reader_timeout;
};

/* Serves a CALLER_EXEC. */
int detached_start(struct connection *connection, struct message *message, cordon_error *error);

/* For a command from a snapshot, which has its streams already. It is the owner of the job that gets `fds` and
 * detached_listener, and is then adopted by that job's exec. */
struct detached *detached_stand_in(struct command *command, int fds[JOB_FD_COUNT], cordon_error *error);
extern const struct job_listener detached_listener;
void detached_adopt(struct exec *exec, struct detached *detached);
/* Moves what waits in its pipes into `output`. */
void detached_take_waiting_output(struct detached *detached);

/* Serves a SANDBOX_LOGS. */
void detached_add_reader(struct connection *connection, struct exec *exec, unsigned flags);
/* For a connection that has room again, and for one that has ended. Both do nothing unless it reads a command. */
void detached_resume_reader(struct connection *connection);
void detached_remove_reader(struct connection *connection);

/* Nothing of the command is left to write or read. */
void detached_close(struct exec *exec);
/* Accepts NULL. */
void detached_free(struct detached *detached);
