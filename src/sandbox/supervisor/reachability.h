/* What the supervisor does for a sandbox that can be out of reach (providers/reachability.h), which must never pass for
 * gone. For any other sandbox, each of these does nothing. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Once the keeper is open. */
void reachability_watch(struct supervisor *supervisor);
/* Gives the sandbox a deadline of its own, which holds with Cordon gone. */
int reachability_set_deadline(struct supervisor *supervisor, uint64_t left_ms, cordon_error *error);

/* Before the keeper is closed: waits until the sandbox can be reached, so that its work is not lost. Returns a
 * descriptor for reachability_await_removal, or -1. */
int reachability_await_reach(struct supervisor *supervisor);
/* After it has been: waits until nothing is left. Takes the descriptor. */
void reachability_await_removal(struct supervisor *supervisor, int remains);
/* The longest deadline that the provider would take. */
uint64_t reachability_life_left_ms(const struct supervisor *supervisor);
