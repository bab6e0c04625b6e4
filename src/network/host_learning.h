/* What the gate allows beyond its rules while `cordon learn` runs a command, and its record of that.
 *
 * A deny rule always holds, and so does the rule against loopback and private addresses. */
#pragma once

#include "policy/network_verdict.h"

enum { HOST_LEARNING_MAX_HOSTS = 512 };

enum host_outcome {
    HOST_TRIED,  /* it was allowed, and has not answered; or the name was only looked up */
    HOST_HELD,   /* it was refused, because the network was closed by then */
    HOST_DENIED, /* a rule forbids it */
    HOST_REACHED,
};

struct learnt_host {
    char target[ENDPOINT_TEXT_SIZE];
    enum host_outcome outcome;
    char rule[VERDICT_TEXT_SIZE], remedy[VERDICT_TEXT_SIZE]; /* for HOST_DENIED */
};

/* Zeroed is open to every public host. */
struct host_learning {
    bool is_closed;  /* only the names of --resolve are let through now */
    bool overflowed; /* further hosts were refused */
    bool has_held;   /* a connection was refused only because the network was closed */
    struct learnt_host *hosts;
    size_t count;
};

/* These accept a NULL `learning`. */

/* Has the last word on a verdict that does not allow. `name` is NULL for a connection to an address. */
bool host_learning_admits(struct host_learning *learning, const struct host_rules *rules, const char *name,
                          const struct endpoint *endpoint, struct verdict *verdict);
void host_learning_note_denial(struct host_learning *learning, const struct verdict *verdict);
void host_learning_note_reached(struct host_learning *learning, const char *host, uint16_t port);
