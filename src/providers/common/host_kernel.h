/* What the providers on this host have in common. */
#pragma once

#include "providers/provider.h"

#define NAMESPACE_WALLS                                                                                                \
    (WALL_USER_NAMESPACE | WALL_MOUNT_NAMESPACE | WALL_PID_NAMESPACE | WALL_IPC_NAMESPACE | WALL_UTS_NAMESPACE)

/* Offers what a Landlock of this ABI adds or, with the reason, lacks. */
void offer_landlock(struct offer *offer, int abi);
/* Offers what the usual namespaces give, with Landlock and seccomp inside them. */
void offer_namespaces(struct offer *offer, const struct plan *plan);

/* Sets the guest's part, and the walls to expect, for a sandbox that has those namespaces and the plan's view. */
void setup_for_namespaces(struct instance *instance, bool as_host_root);
/* The Landlock rights that an entry stands for. */
uint8_t entry_rights(const struct entry *entry);

/* Gives the keeper its end of a new channel, and returns the guest's. */
int instance_open_channel(struct instance *instance, cordon_error *error);

/* Reaps a child that has been told to end, and kills it if it has not within a few seconds. */
void reap_or_kill(pid_t pid);
