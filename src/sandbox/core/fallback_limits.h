/* Holds a sandbox on this host to its stated or default limits where no resource group does: with rlimits, by making it
 * the first to be killed when memory runs out, and for the rest with the guest's watchdog (guest/limit_watchdog.h). */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Comes after the resource group is made, and before the guest's set-up, whose limit on processes it decides. */
int fallback_limits_apply(struct keeper *keeper, cordon_error *error);
/* Has the guest watch only while a command runs, or throughout for a one-shot run. Call it after the guest's set-up,
 * and after each of its messages about a command. */
void fallback_limits_follow_jobs(struct keeper *keeper);
/* Serves GUEST_REACHED. Returns 1 if every job must now be killed. */
int fallback_limits_note_reached(struct keeper *keeper, struct message *message, cordon_error *error);
void fallback_limits_free(struct fallback_limits *limits);

/* Adds what the guest has reported to what a resource group has counted. */
void fallback_limits_add_usage(const struct keeper *keeper, struct usage *usage);
/* Whether a private folder has no room left. The guest must still be alive. */
bool fallback_limits_disk_is_full(const struct keeper *keeper);
