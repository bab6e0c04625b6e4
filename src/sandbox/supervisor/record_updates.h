/* Writes the sandbox's record. Once a sandbox is ready, nothing that is done to it depends on being able to write. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Takes a further field, for the next time that the record is written. */
void record_update_detail(struct supervisor *supervisor, const char *name, json_t *value);
int record_update_created(struct supervisor *supervisor, cordon_error *error);
int record_update_ready(struct supervisor *supervisor, cordon_error *error);
/* For the first command, which does not wait for the database. */
void record_update_active(struct supervisor *supervisor);
int record_update_expiry(struct supervisor *supervisor, int64_t expires_at_ms, const char *actor, cordon_error *error);
void record_update_ending(struct supervisor *supervisor);
/* False if the folder must stay, since it holds what could not be written. */
bool record_update_ended(struct supervisor *supervisor);

/* For a pause or its end. It leaves the state and the expiry in memory to the caller. */
int record_update_pause(struct supervisor *supervisor, const struct state_change *change,
                        const struct deadline_change *deadline, cordon_error *error);
/* For `extend` while it is paused. */
int record_update_time_left(struct supervisor *supervisor, uint64_t left_ms, const char *actor, cordon_error *error);
