/* Whether the network lets one pod reach another. */
#pragma once

#include "base/error.h"

/* Accepts connections on a thread of its own. */
int connect_check_listen(cordon_error *error);
/* Prints CONNECT_CHECK_REACHED or CONNECT_CHECK_BLOCKED. */
int connect_check_run(const char *address, cordon_error *error);
