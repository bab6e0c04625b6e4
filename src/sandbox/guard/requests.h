/* Carries out one request of the broker's, which is not trusted. */
#pragma once

#include "sandbox/guard/state.h"

struct guard_request {
    struct guard_step *step;
    struct message *message;
    struct buffer *reply; /* what follows the errno */
    int reply_fd;         /* goes with it; or -1 */
};

/* Returns 0 or an errno. */
int guard_requests_serve(struct guard_request *request);
