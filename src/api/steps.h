/* For the front ends: what they need of steps beyond cordon.h. */
#pragma once

#include "base/list.h"

#include <stdint.h>

/* What a word on the command line names. */
enum steps_subject {
    SUBJECT_STEP = 1 << 0,
    SUBJECT_SANDBOX = 1 << 1,
    SUBJECT_STAGE = 1 << 2,     /* or a sandbox that has one */
    SUBJECT_HAS_STEPS = 1 << 3, /* a sandbox that has */
    SUBJECT_PREFIX = 1 << 4,    /* it is only the start of an id */
};
unsigned steps_identify(const char *word);

/* Appends lines that name what a sandbox's steps hold, and the command that applies it. Only steps that began at or
 * after `since_ms` count. */
void steps_name_held(const char *sandbox_id, int64_t since_ms, struct strings *lines);

/* The step of a file operation ends a moment after its reply. This waits for that, so that the next cannot overlap it.
 */
void steps_await_ended(const char *sandbox_id, int64_t since_ms);

/* For a caller that is trusted no more than the sandbox. `step_id` is one of the sandbox's own steps, or NULL. */

/* As cordon_step_diff, of its last step by default. */
char *steps_diff_own(const char *sandbox_id, const char *step_id, unsigned flags, int fd, cordon_error *error);
/* Undoes its last step that is still in force; or, by its id, the undo that was its very last step. That only leads
 * back to a state which the guard has let pass before, whereas in any other order, or in part, old files and new could
 * make up something that the host runs. So the caller also makes sure that no process runs in the sandbox. */
char *steps_undo_own(const char *sandbox_id, const char *step_id, cordon_error *error);
