/* A job from its command's end on: its output is flushed, its listener gets the result, and once it is released and has
 * no process left it is freed. */
#pragma once

#include "sandbox/job/job_state.h"

/* Sets the callbacks of a new job's `step` timer and of its streams' flush. */
void job_end_init(struct job *job);
/* The command is over, and its output is still to be passed on. */
void job_end(struct job *job);
/* No process of the job's is left. */
struct slot_entry *job_end_leave_slot(struct job *job);
/* Nothing more will come from the guest: ends every job at once, as `reason` unless it has one. `cause` may be NULL. */
void job_end_abandon_all(struct keeper *keeper, enum outcome reason, const char *cause);
/* For a keeper that is closing: ends every job as "killed", gives its result without waiting, and frees it. */
void job_end_all_now(struct keeper *keeper);
/* Tells nobody, and so is only for a job that failed to start. */
void job_end_free(struct job *job);
