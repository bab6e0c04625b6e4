/* Unix sockets between the processes of a pod. A name that starts with "@" is in the abstract namespace. */
#pragma once

#include "base/error.h"

#include <stdint.h>

int local_socket_listen(const char *name, cordon_error *error);
/* Tries again for as long as nobody listens yet. */
int local_socket_connect(const char *name, uint64_t timeout_ms, cordon_error *error);
