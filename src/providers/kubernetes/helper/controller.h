/* cordon-kube: tends one sandbox's pod for a keeper. See providers/kubernetes/helper_link.h. */
#pragma once

#include "providers/kubernetes/helper_link.h"
#include "providers/kubernetes/kubectl.h"
#include "store/lease.h"

struct tender {
    struct cluster cluster;
    const char *name;
    char owner[OWNER_SIZE];
    uint64_t schedule_timeout_ms, start_timeout_ms, reconnect_timeout_ms;
    uint64_t began_ms;
    uint64_t waits_until_ms; /* for a long-lived sandbox that has started, the end of its pod's life; else 0 */
    struct strings made;     /* the pods that may exist */
    bool dismissed;          /* the keeper has gone */
    cordon_error verdict;    /* why the pod was given up, once it has been */
};

/* main.c */

void tender_set_lost(bool lost);
/* Serves what has come from the keeper, or notes that it has gone. */
void tender_hear_keeper(struct tender *tender);
/* Sleeps, unless the keeper speaks. */
void tender_pause(struct tender *tender, int pause_ms);

/* pods.c */

/* Asks whether the cluster would admit it as it is, and makes nothing. */
int pod_rehearse(const struct tender *tender, const json_t *manifest, cordon_error *error);
/* Names and labels a copy of the manifest. */
int pod_create(struct tender *tender, const json_t *manifest, const char *name, const char *role, cordon_error *error);
/* Waits until the container runs, and returns the pod. */
json_t *pod_await(struct tender *tender, const char *name, const char *container, cordon_error *error);
/* Whether the cluster says that the container will not run again, with the reason. Negative if it does not say. */
int pod_has_ended(const struct tender *tender, const char *container, cordon_error *reason);
/* False if some are left. */
bool pods_remove(struct tender *tender);

/* attach.c: carries the lanes, which it takes, to that container until they end or the pod is given up. */
void attach_run(struct tender *tender, const char *container, const int *lanes, size_t count);

/* trial.c: NetworkPolicy counts only once it has been seen to hold. */

/* From the namespace's policies alone. EXPOSURE_NONE means that a trial is worth making. */
int trial_read_policies(const struct tender *tender, const json_t *manifest, cordon_error *error);
/* Begins what trial_judge needs. */
bool trial_prepare(struct tender *tender, const json_t *witness);
/* `subject` is a pod with a sandbox's labels, in which cordon-pod listens. */
enum exposure trial_judge(struct tender *tender, const json_t *subject);
