/* The well-known sockets that are as good as a way out of the sandbox. */
#pragma once

#include "plan/resolve.h"

struct socket_risk {
    const char *owner;  /* such as "a container engine's" */
    const char *effect; /* what its client can do */
    bool holds_credentials;
};

/* Goes by its own name, by the links that led to it, and by the caller's variables that name it. NULL if not known. */
const struct socket_risk *socket_risk_of(const struct resolution *found);
