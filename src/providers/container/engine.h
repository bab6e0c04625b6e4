/* Containers, through Docker's Engine API, which Podman serves too.
 *
 *   keeper ══ channel ══ cordon-engine ══ attach stream ══ engine ══ stdio ══ guest
 *          ── helper link ──┘
 *
 * cordon-engine has the caller's rights. It holds libcurl, which is too slow to load for every launch, and it outlives
 * a keeper that is killed: when the link closes, it removes the container. Should it be killed itself, the guest's
 * stdin ends, and so does the container, which the engine then removes. */
#pragma once

#include "providers/common/helper_link.h"

#include <limits.h>

#define ENGINE_JOB "cordon-engine"

/* Marks each part of a Compose stack. Such containers are listed and removed with their stack, and not one by one. */
#define LABEL_STACK "cordon.stack"

enum { ENGINE_CHANNEL_FD = HELPER_SOCKET_FD + 1 };

/* Every request has "address" and "flavour". */
enum engine_request {
    ENGINE_EXAMINE = HELPER_LINK_FIRST_OWN, /* asks which limits the engine can enforce */
    ENGINE_RUN,                             /* the container's description; the answer is what was read back */
    ENGINE_REMOVE,                          /* "name", of a container whose own cordon-engine was killed */
    /* The answer has "engine", the counts "total" and "running", and as "containers" the "id", "name", "created" (in
     * seconds) and "labels" of up to 4096 that have an owner (store/lease.h). */
    ENGINE_LIST,
    ENGINE_FIRST_UNUSED,
};

enum {
    ENGINE_PING_TIMEOUT_S = 10,
    ENGINE_REQUEST_TIMEOUT_S = 60,
    ENGINE_PULL_SILENCE_S = 120,
    ENGINE_REMOVAL_TIMEOUT_S = 20,
};

/* Starts a helper that takes these requests. `channel` stays the caller's, and may be -1. */
int engine_connect(struct helper_link *link, const char *job, int channel, cordon_error *error);
/* Has a new helper serve one request, which is taken, and waits for its end. */
json_t *engine_ask_once(const char *job, uint16_t type, const char *address, json_t *request, cordon_error *error);
