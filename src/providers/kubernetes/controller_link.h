/* The keeper's end of a cordon-kube process, which makes one pod, keeps it attached, and removes it when the link
 * closes. It detaches, so that it can go on trying after the keeper's end while the cluster is out of reach. */
#pragma once

#include "providers/common/helper_link.h"

/* The descriptors that cordon-kube gets. */
enum {
    CONTROLLER_LOST_FD = HELPER_SOCKET_FD + 1, /* readable while the pod is out of reach */
    CONTROLLER_TRANSFER_FD,                    /* requests to the loader */
    CONTROLLER_SERVICE_FD,                     /* requests to the relay */
    CONTROLLER_CHANNEL_FD,                     /* the guest's channel */
    CONTROLLER_FD_COUNT,
};

enum controller_message {
    /* "cluster", "name", the manifests "pod" and "peer", and the timeouts. The answer has "network_gap". */
    CONTROLLER_EXAMINE = HELPER_LINK_FIRST_OWN,
    /* The same, with "lifetime_ms", "one_shot" and "needs_isolation". It is answered when the loader runs, and once
     * more when the sandbox does. */
    CONTROLLER_RUN,
    CONTROLLER_REMOVED, /* from cordon-kube: none of the pods that it made is left */
};

struct controller_link {
    struct helper_link helper;
    int fds[CONTROLLER_FD_COUNT]; /* our ends, by the numbers above */
};

#define NO_CONTROLLER_LINK ((struct controller_link){ .fds = { -1, -1, -1, -1, -1, -1, -1, -1 } })

int controller_link_open(struct controller_link *link, cordon_error *error);

enum removal { REMOVAL_DONE, REMOVAL_PENDING, REMOVAL_ABANDONED /* cordon-kube was killed */ };

/* Waits for the pod's removal, but only briefly while the cluster is out of reach. */
enum removal controller_link_close(struct controller_link *link);
