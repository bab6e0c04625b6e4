/* A command as its caller describes it, before it is sent to a keeper. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"
#include "protocol/guest.h"

struct cordon_command {
    struct command wire; /* a stream that is STREAM_NULL here has no descriptor yet, and gets its default */
    int fds[3];          /* borrowed, or -1 */
    struct buffer input;
    bool has_input, merges_stderr;
    char *receipt_path;
    dev_t terminal_device; /* the caller's terminal that the command's is joined to, or 0 */
    /* For a keeper that has no thread of its own yet: called while a large command fills the socket. */
    void (*let_keeper_read)(void *context);
    void *keeper_context;
    const cordon_policy *policy; /* borrowed, for its receipt and label; or NULL */
    void (*before_start)(void);  /* optional: the sandbox is ready, and the command about to be sent */
    void (*after_start)(void);   /* optional: a one-shot command has been sent, and its keeper has no thread yet */
    bool may_wait_briefly;       /* the caller has nothing to do in the command's first milliseconds */
};
