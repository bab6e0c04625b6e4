/* Where a container engine listens. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

enum engine_flavour { ENGINE_DOCKER, ENGINE_PODMAN, ENGINE_GVISOR };

struct engine_address {
    char text[PATH_MAX]; /* unix://PATH or tcp://HOST:PORT */
    bool served_by_root; /* so it is not a rootless engine */
};

/* Finds the engine from the environment or at the usual sockets, and checks that a socket can be connected to. */
int engine_address_find(enum engine_flavour flavour, struct engine_address *address, cordon_error *error);
