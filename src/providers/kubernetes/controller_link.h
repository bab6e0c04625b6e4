/* The keeper's end of a cordon-kube process, which makes one pod, keeps it attached, and removes it when `control`
 * closes. So it outlives a keeper that is killed, and goes on trying while the cluster is out of reach. */
#pragma once

#include "base/json.h"
#include "protocol/message.h"

enum { KUBE_CONTROL_FD = 3, KUBE_LOST_FD, KUBE_TRANSFER_FD, KUBE_SERVICE_FD, KUBE_CHANNEL_FD, KUBE_FD_COUNT };

/* Bodies are JSON text, except an error's. Both ends come from one installation. */
enum kube_message {
    /* Keeper, first: "cluster", "name", the manifests "pod" and "witness", and the timeouts. The answer is "exposure":
     * why a network policy cannot be relied on, as enum exposure. */
    KUBE_EXAMINE = 1,
    /* The same, with "lifetime_ms", "one_shot" and "needs_isolation". It is answered when the loader runs, and
     * once more when the sandbox does. */
    KUBE_RUN,
    KUBE_EXPLAIN,  /* keeper: why have the lanes closed? The answer has "message" and "out_of_memory". */
    KUBE_PROGRESS, /* cordon-kube: "text" */
    KUBE_ANSWER,
    KUBE_FAILED,
    KUBE_REMOVED, /* cordon-kube: no pod of its making is left */
};

enum exposure { EXPOSURE_NONE, EXPOSURE_NO_POLICY, EXPOSURE_OTHER_POLICY, EXPOSURE_IGNORED, EXPOSURE_UNTESTED };

/* The cause and the remedy, as static text. */
const char *exposure_text(enum exposure exposure);

#define NETWORK_POLICY_NAME "cordon-sandboxes"

struct kube_link {
    int fds[KUBE_FD_COUNT]; /* by the numbers above; KUBE_LOST_FD is readable while the pod is out of reach */
};

#define NO_KUBE_LINK ((struct kube_link){ { -1, -1, -1, -1, -1, -1, -1, -1 } })

int kube_link_open(struct kube_link *link, cordon_error *error);
/* Both ends use these two. The first takes `value`. */
int kube_send(int control, enum kube_message type, json_t *value, cordon_error *error);
/* Passes progress on to the listener. cordon-kube has a deadline for each of its steps. */
json_t *kube_receive(int control, uint16_t *type, cordon_error *error);

enum removal { REMOVAL_DONE, REMOVAL_PENDING, REMOVAL_ABANDONED /* cordon-kube was killed */ };
enum removal kube_link_close(struct kube_link *link);
