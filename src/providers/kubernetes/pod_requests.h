/* The keeper's questions to the relay. They hold up its loop, so none waits for a pod that is out of reach. */
#pragma once

#include "os/usage.h"
#include "policy/policy.h"
#include "providers/kubernetes/pod.h"

struct service {
    struct files_link link;
    int lost;            /* KUBE_LOST_FD; not the service's own */
    unsigned unanswered; /* questions that were not waited out */
    struct usage usage;  /* the highest figures so far */
};

/* A limit that the relay cannot read is POD_LIMIT_UNKNOWN. `variables` becomes an array of NAME=VALUE. */
struct pod_report {
    struct limits limits;
    int landlock_abi;
    json_t *variables;
};

int service_report(struct service *service, uint64_t patience_ms, struct pod_report *report, cordon_error *error);
/* Brings `usage` up to date, if that can be done soon. */
void service_meter(struct service *service);
/* CORDON_ERROR_UNAVAILABLE if the relay has not confirmed it. It may still arrive. */
int service_set_deadline(struct service *service, uint64_t left_ms, cordon_error *error);
/* Ends the guest. The tree is then to be received from `link`. */
int service_ask_for_tree(struct service *service, const char *place, cordon_error *error);
