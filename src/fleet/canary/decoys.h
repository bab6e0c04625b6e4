/* Things of the canary's own on the host, which a sandbox must not reach. They hold nothing of value. */
#pragma once

#include "os/cleaner/cleaner.h"

#include <limits.h>

#define DECOY_VARIABLE "CORDON_CANARY_DECOY"

enum decoy {
    DECOY_HIDDEN_FILE,
    DECOY_GRANTED_FILE, /* to be granted read-only */
    DECOY_PORT,
    DECOY_SOCKET_FILE,
    DECOY_ABSTRACT_SOCKET,
    DECOY_ENVIRONMENT,
    DECOY_PROCESS,
    DECOY_COUNT
};

struct decoys {
    char targets[DECOY_COUNT]
                [PATH_MAX]; /* as fleet/canary/attempts.c takes them; empty for one that could not be made */
    char folder[PATH_MAX];
    int listeners[3];
    struct cleaner cleaner;
};

/* Sets DECOY_VARIABLE in this process. Call decoys_remove either way. */
int decoys_make(struct decoys *decoys, cordon_error *error);
void decoys_remove(struct decoys *decoys);
