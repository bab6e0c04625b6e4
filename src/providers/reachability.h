/* A sandbox that lies beyond a network can be out of reach without being gone. */
#pragma once

#include "base/json.h"
#include "os/wait.h"

/* The provider's own, until `destroy`. */
struct reachability {
    int lost;             /* readable while the sandbox is out of reach */
    int remains;          /* hangs up once nothing of it is left, which may be long after `destroy` */
    uint64_t patience_ms; /* how long a caller waits for it to come back */
    const char *kind;     /* a key of the record, such as "pod" */
    json_t *address;      /* its value: where the sandbox is */
};

/* NULL is a sandbox on this machine. */
static inline bool reachability_is_lost(const struct reachability *reachability)
{
    return reachability && wait_ready(reachability->lost, POLLIN, 0);
}
