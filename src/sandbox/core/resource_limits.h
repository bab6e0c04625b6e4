/* Limits and meters a sandbox on this host with a resource group. Where there is none, fallback_limits.h stands in. */
#pragma once

#include "sandbox/core/slot_table.h"

/* The stated limits, with the defaults for memory, disk and processes. */
struct limits resource_limits_with_defaults(const struct limits *stated);
/* Once the provider has started the guest: makes the group if it can, and adds what that enforces to the offer. */
int resource_limits_apply(struct keeper *keeper, cordon_error *error);

/* Of the whole sandbox. */
struct usage resource_limits_usage(struct keeper *keeper);
/* Of the slot where that can be told apart, and otherwise of the whole sandbox. */
struct usage resource_limits_slot_usage(struct keeper *keeper, const struct slot_entry *slot);
/* The same before a command. An empty group counts nothing, so its last reading serves, which saves nine system calls.
 */
struct usage resource_limits_idle_usage(struct keeper *keeper, const struct slot_entry *slot);
