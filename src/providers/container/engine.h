/* Containers, through Docker's Engine API, which Podman serves too.
 *
 *   keeper ══ wire ══ cordon-engine ══ attach stream ══ engine ══ stdio ══ guest
 *          ── control ──┘
 *
 * cordon-engine holds libcurl, which is too slow to load for every launch, and outlives a keeper that is killed: when
 * `control` closes, it removes the container. Should it be killed itself, the guest's stdin ends, and so does the
 * container, which the engine then removes. */
#pragma once

#include "protocol/message.h"

#include <limits.h>

enum { ENGINE_CONTROL_FD = 3, ENGINE_WIRE_FD };

/* Bodies are JSON text, except an error's. Both ends come from one installation. Every request has "address" and
 * "flavour". */
enum engine_message {
    ENGINE_EXAMINE = 1, /* keeper: what can this engine enforce? */
    ENGINE_RUN,         /* keeper: the container's description; the answer is what was read back */
    ENGINE_EXPLAIN,     /* keeper, after ENGINE_RUN: why has the guest gone? */
    ENGINE_REMOVE,      /* keeper: "name", of a container whose own cordon-engine was killed */
    ENGINE_PROGRESS,    /* cordon-engine: "text", a line for the user */
    ENGINE_ANSWER,
    ENGINE_FAILED,
    /* keeper. The answer has "engine", the counts "total" and "running", and as "containers" the "id", "name",
     * "created" (in seconds) and "labels" of up to 4096 that have an owner (store/lease.h). */
    ENGINE_LIST,
};

enum engine_flavour { ENGINE_DOCKER, ENGINE_PODMAN, ENGINE_GVISOR };

enum {
    ENGINE_GREETING_TIMEOUT_S = 10,
    ENGINE_REQUEST_TIMEOUT_S = 60,
    ENGINE_PULL_SILENCE_S = 120,
    ENGINE_REMOVAL_TIMEOUT_S = 20,
};

struct engine_address {
    char text[PATH_MAX]; /* unix://PATH or tcp://HOST:PORT */
    bool served_by_root; /* so it is not a rootless engine */
};

/* Finds the engine from the environment or at the usual sockets, and checks that a socket can be connected to. */
int engine_locate(enum engine_flavour flavour, struct engine_address *address, cordon_error *error);
