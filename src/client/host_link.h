/* A connection to a keeper on another host, or to the worker there. The cordon-link helper carries it over ssh. */
#pragma once

#include "base/error.h"

#include <errno.h>
#include <stdbool.h>

/* Returns at once with a socket, on which a host that cannot be reached shows as a failed request. It never stays
 * silent for longer than the host is known to be alive. A NULL `id` leads to the worker. */
int host_link_open(const char *host, const char *id, cordon_error *error);

/* Whether a failure is the link's own, and not one that the host reported. */
static inline bool host_link_was_lost(const cordon_error *error)
{
    return error->system_errno == EHOSTUNREACH;
}
