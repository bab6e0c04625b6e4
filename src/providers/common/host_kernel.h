/* What the back ends that confine with this host's kernel have in common. */
#pragma once

#include "providers/provider.h"

/* Offers what the usual namespaces give, with Landlock and seccomp inside them. */
void host_kernel_offer(struct offer *offer, const struct plan *plan);
/* Sets the guest's part, and the walls to expect, for a sandbox that has those namespaces and the plan's view. */
void host_kernel_set_walls(struct instance *instance, bool as_host_root);

/* Reaps a child that has been told to end, and kills it if it has not within a few seconds. */
void host_kernel_reap(pid_t pid);
