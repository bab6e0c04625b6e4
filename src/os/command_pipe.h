/* A pipe between the keeper and a command, which the keeper's loop only ever polls.
 *
 * On Linux, while splice or sendfile waits for a socket it holds the lock of its pipe, and whoever reads, writes,
 * measures or closes the other end sleeps beyond the reach of signals. So a thread does all that. It is started only
 * once there is something to carry, and shares nothing with the loop but a socket. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct command_pipe {
    /* These three go to the thread when it starts. */
    int fd;     /* the keeper's end */
    int source; /* for input, the pipe that it comes from; otherwise -1 */
    int sink;   /* for output that the loop need not see, the pipe that it goes to; otherwise -1 */
    /* Other output arrives here in packets of up to 64 KiB. For input it is readable once the thread has finished. */
    int socket;
    pthread_t thread;
    bool has_started;
};

#define NO_COMMAND_PIPE ((struct command_pipe){ .fd = -1, .source = -1, .sink = -1, .socket = -1 })

/* These return -1 with errno set. */

/* Returns the command's end, which is for reading if there is a `source`. Input stays in that until the command has
 * read it, so that what it leaves is there for the next reader. */
int command_pipe_open(struct command_pipe *pipe);
int command_pipe_start(struct command_pipe *pipe);

/* For one that has started. Output: an empty packet is to follow what is in the pipe now. Input: the thread is to
 * finish. */
void command_pipe_flush(const struct command_pipe *pipe);
/* `idle` says that the sandbox has no process left which could hold the lock. */
void command_pipe_close(struct command_pipe *pipe, bool idle);
/* After closing: waits for the thread's end, where that is safe. */
void command_pipe_free(struct command_pipe *pipe, bool idle);
