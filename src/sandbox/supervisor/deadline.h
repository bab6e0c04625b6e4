/* The TTL and the idle TTL. A sandbox expires when the wall clock reaches the time in its record, or when its TTL has
 * really passed, whichever comes first: so neither a suspend nor a clock that is set back keeps it alive. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Works out the TTLs, from the policy and its profile. */
int deadline_resolve(struct supervisor *supervisor, cordon_error *error);
int deadline_start(struct supervisor *supervisor, cordon_error *error);
/* Returns 1 if the profile's maximum cut it short. */
int deadline_extend(struct supervisor *supervisor, uint64_t ttl_ms, const char *actor, cordon_error *error);
/* Starts the idle TTL afresh. */
void deadline_note_use(struct supervisor *supervisor);

/* A pause and its end each take two steps, between which the record is written. The first works out the change and
 * tells a sandbox that is beyond a network. It is followed by one of the other two. */
int deadline_plan_pause(struct supervisor *supervisor, struct deadline_change *change, cordon_error *error);
int deadline_plan_resume(struct supervisor *supervisor, struct deadline_change *change, cordon_error *error);
void deadline_apply(struct supervisor *supervisor, const struct deadline_change *change);
void deadline_withdraw(struct supervisor *supervisor);
