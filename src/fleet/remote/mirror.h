/* The caller's record of a sandbox on another host. Its details have an object "remote", with what `inspect` shows of
 * the way there, and also:
 *
 *   sequence               the last of the host's events that has been copied
 *   destroy_requested_by   an actor, whose request the host may not have received yet
 *   follows_caller         no folder to start in was named: see api/caller_folder.h
 *   implicit_stage         --stage was not asked for, so a stage with no changes is dropped
 *   unreachable            why the last attempt to ask the host failed */
#pragma once

#include "store/store.h"

/* Sets a member of "remote", or with a NULL `value` removes it. Takes `value`. */
int mirror_note(const char *id, const char *name, json_t *value, cordon_error *error);
/* A new reference to the record's "remote", or NULL. */
json_t *mirror_facts(const struct record *record);
/* Applies the host's reply to REMOTE_REPORT. `outputs` is the folder that they were fetched to, or NULL. */
int mirror_apply(const char *id, const json_t *report, const char *outputs, cordon_error *error);
/* Ends a record without the host's confirmation. */
int mirror_end(const char *id, const struct termination *termination, cordon_error *error);
/* Whether it is a sandbox on another host that has not ended. Call record_free either way. */
bool mirror_find_open(const char *id_or_name, struct record *record);
