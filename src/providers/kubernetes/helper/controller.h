/* The state of cordon-kube, which looks after one sandbox's pod, and its dealings with the keeper. See
 * providers/kubernetes/controller_link.h. */
#pragma once

#include "providers/kubernetes/controller_link.h"
#include "providers/kubernetes/kubectl.h"
#include "store/lease.h"

struct controller {
    struct cluster cluster;
    const char *name;
    char owner[LEASE_OWNER_SIZE];
    uint64_t schedule_timeout_ms, start_timeout_ms, reconnect_timeout_ms;
    uint64_t started_ms;
    uint64_t waits_until_ms;     /* for a long-lived sandbox that has started, the end of its pod's life; else 0 */
    struct strings created_pods; /* the pods that may exist */
    bool keeper_gone;
    cordon_error failure; /* why the pod was given up, once it has been */
};

/* Shows the keeper whether the pod is out of reach. */
void controller_set_lost(bool lost);
/* Serves what has come from the keeper, or notes that it has gone. */
void controller_serve_keeper(struct controller *controller);
/* Sleeps, unless a request comes. */
void controller_pause(struct controller *controller, int pause_ms);
