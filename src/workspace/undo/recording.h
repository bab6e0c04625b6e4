/* A step as it is being recorded, by its keeper: the log, the old versions of files, and what was held. Paths and
 * descriptors come from the guest, and are not trusted. These return -1 with errno set. */
#pragma once

#include "base/json.h"
#include "workspace/step/origin.h"
#include "workspace/step/step.h"

struct recording;

/* Makes the step's folder, at its first change. If that fails, the recording keeps nothing and says so in its report.
 * NULL only when out of memory. */
struct recording *recording_begin(const struct recording_origin *origin);
/* Begins the step that undoes `target`, or commits its held files, with the same roots. It belongs to the sandbox that
 * `target->successor_sandbox` names. NULL on any failure. */
struct recording *recording_begin_after(const struct step *target, enum step_kind kind, const char *label,
                                        cordon_error *error);
/* Its `dir` is -1 if it could not be made. */
struct step *recording_step(struct recording *recording);

/* Returns a descriptor that appends to the log. */
int recording_open_log(struct recording *recording);
void recording_note_cut(struct recording *recording, int cause);
/* Keeps the file as the old version `number`, unless it is no longer `inode`. A folder that needs no copy succeeds. */
int recording_save(struct recording *recording, const struct root_file *file, uint64_t inode, uint32_t number,
                   enum guard_save_reason reason);
void recording_drop_saved(struct recording *recording, uint32_t number);
/* Keeps `contents` as what the command wanted there, in place of anything that it wanted earlier. */
int recording_hold(struct recording *recording, const struct root_file *file, mode_t mode, uint8_t guard_kind,
                   const char *reason, int contents);
void recording_drop_held(struct recording *recording, const struct root_file *file);
/* Adds the step to a command's result, with what was held and what cannot be undone. */
void recording_report(struct recording *recording, json_t *result);
/* The step is no longer live, and can be undone. It may be called again. */
void recording_finish(struct recording *recording);
/* Finishes and frees it. Accepts NULL. */
void recording_end(struct recording *recording);
/* The same, but its step is removed. */
void recording_abandon(struct recording *recording);
