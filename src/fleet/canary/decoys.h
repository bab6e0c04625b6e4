/* Files, sockets and a variable that the canary makes on the host, and that a sandbox must not reach. They hold nothing
 * of value. */
#pragma once

#include "os/cleaner.h"

#include <limits.h>
#include <stdint.h>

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
    /* As fleet/canary/attempts.c takes them. One that could not be made is empty. */
    char targets[DECOY_COUNT][PATH_MAX];
    char folder[PATH_MAX];
    int listeners[3];
    struct cleaner cleaner;
};

/* Sets DECOY_VARIABLE in this process. Call decoys_remove either way. */
int decoys_make(struct decoys *decoys, cordon_error *error);
void decoys_remove(struct decoys *decoys);

/* What tells this process's PID namespace from others; 0 if unknown. */
uint64_t decoys_pid_namespace(void);
