/* Moves bytes from one socket to another without copying them through this process. Whether a move blocks depends only
 * on the socket's O_NONBLOCK, which anyone who holds the socket can clear. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed is closed. */
struct splice_pipe {
    bool is_open;
    int ends[2];
    size_t held_bytes;
};

/* Leaves it closed if that cannot be had, and the caller then copies. */
void splice_pipe_open(struct splice_pipe *pipe);
void splice_pipe_close(struct splice_pipe *pipe);
/* As read and write. Filling also returns 0 at urgent data, which only an ordinary read gets past. */
ssize_t splice_pipe_fill(struct splice_pipe *pipe, int from);
ssize_t splice_pipe_drain(struct splice_pipe *pipe, int to);
