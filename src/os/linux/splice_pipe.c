#include "os/splice_pipe.h"

#include "base/scope.h"

#include <fcntl.h>

enum { PIPE_BYTES = 1 << 20 };

void splice_pipe_open(struct splice_pipe *pipe)
{
    pipe->is_open = pipe2(pipe->ends, O_CLOEXEC) == 0;
    /* A user who has many pipes keeps a small one. */
    if (pipe->is_open)
        (void)fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
}

void splice_pipe_close(struct splice_pipe *pipe)
{
    for (size_t i = 0; pipe->is_open && i < COUNT_OF(pipe->ends); i++)
        close_fd(&pipe->ends[i]);
    *pipe = (struct splice_pipe){ 0 };
}

ssize_t splice_pipe_fill(struct splice_pipe *pipe, int from)
{
    ssize_t got = splice(from, NULL, pipe->ends[1], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
    pipe->held_bytes += got > 0 ? (size_t)got : 0;
    return got;
}

ssize_t splice_pipe_drain(struct splice_pipe *pipe, int to)
{
    ssize_t sent = splice(pipe->ends[0], NULL, to, NULL, pipe->held_bytes, SPLICE_F_NONBLOCK);
    pipe->held_bytes -= sent > 0 ? (size_t)sent : 0;
    return sent;
}
