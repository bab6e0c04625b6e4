/* The keeper's questions to the relay. They hold up its loop, so none waits for a pod that is out of reach. */
#pragma once

#include "os/usage.h"
#include "policy/policy.h"
#include "providers/kubernetes/pod.h"

struct pod_requests {
    struct files_link link;
    int lost;            /* CONTROLLER_LOST_FD, borrowed */
    unsigned unanswered; /* questions that were not waited out */
    struct usage usage;  /* the highest figures so far */
};

/* A limit that the relay cannot read is POD_LIMIT_UNKNOWN. `variables` becomes an array of NAME=VALUE. */
struct pod_report {
    struct limits limits;
    int landlock_abi;
    json_t *variables;
};

int pod_requests_report(struct pod_requests *relay, uint64_t timeout_ms, struct pod_report *report,
                        cordon_error *error);
/* Brings `usage` up to date, if that can be done soon. */
void pod_requests_update_usage(struct pod_requests *relay);
/* CORDON_ERROR_UNAVAILABLE if the relay has not confirmed it. It may still arrive. */
int pod_requests_set_deadline(struct pod_requests *relay, uint64_t left_ms, cordon_error *error);
/* Ends the guest. The tree is then to be received from `link`. */
int pod_requests_ask_for_tree(struct pod_requests *relay, const char *place, cordon_error *error);
