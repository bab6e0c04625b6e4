/* What a provider can enforce on this host, and why it cannot enforce the rest. */
#pragma once

#include "plan/plan.h"

struct offer {
    capability_set capabilities;
    /* For each one missing that a user could get: the cause and the smallest remedy. Static text, or NULL. */
    const char *gaps[CAPABILITY_COUNT];
};

/* Given by the keeper and the guest, whatever the provider. */
#define CAN_ANYWHERE                                                                                                   \
    (CAN(LIMIT_OPEN_FILES) | CAN(LIMIT_OUTPUT) | CAN(LIMIT_TIMEOUT) | CAN(CONTROLLING_TERMINAL) | CAN(PAUSE))

/* What the keeper's own cgroups can add to the offer of a provider that has local_ops. */
#define CAN_BY_CGROUP                                                                                                  \
    (CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS) | CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY) |                 \
     CAN(OUT_OF_MEMORY_RECOVERY))

/* What the allow-list of system calls gives. */
#define CAN_BY_FILTER (CAN(SYSCALL_FILTER) | CAN(NAMESPACE_DENIAL))

/* What a broker gives. */
#define CAN_BY_BROKER (CAN(GUARDED_WORKSPACE) | CAN(RULES_BY_NAME) | CAN(UNDO))

/* For a provider whose guest runs on this host's kernel, under Landlock and the filter: adds those, or their gap. */
void offer_broker(struct offer *offer, const struct plan *plan);
/* For one whose commands write to the host's folders with nothing but mounts in their way. */
void offer_mounts_only(struct offer *offer);
/* For one that works on copies. Their commit holds back what a broker would. */
void offer_copies(struct offer *offer);

/* Takes capabilities out of the offer, with `gap` as the reason. */
void offer_withdraw(struct offer *offer, capability_set capabilities, const char *gap);
/* Why the offer lacks a capability, or NULL. */
const char *offer_gap(const struct offer *offer, int capability);

/* The cgroup features behind these capabilities. */
unsigned offer_cgroup_features_for(capability_set capabilities);
/* Adds what the features give, and `gap` as the reason for the rest. */
void offer_cgroups(struct offer *offer, unsigned features, const char *gap);

/* Appends the names in `missing` with their gaps. Those that are missing for one reason are named together. */
struct buffer;
void offer_describe_gaps(const struct offer *offer, capability_set missing, const char *separator, struct buffer *out);
/* An object with the cause and remedy for each of `wanted` that the offer lacks. */
json_t *offer_remedies(const struct offer *offer, capability_set wanted);

/* Refuses, with each cause and remedy, unless the offer holds all that the plan requires. */
int offer_check(const struct offer *offer, const struct plan *plan, cordon_error *error);
