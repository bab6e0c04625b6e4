/* Starts a job: connects its streams, finds it a slot, and sends the command to the guest. */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "sandbox/job/job.h"

/* Its first step: a job with no slot and no streams. Takes the command, and on a failure the descriptors too. */
struct job *job_start_prepare(struct keeper *keeper, struct command *command, int fds[JOB_FD_COUNT],
                              const struct job_listener *listener, void *owner, cordon_error *error);
/* As keeper_start_job, for the guest of this very keeper. `last_number` counts the jobs of the whole sandbox. */
struct job *job_start(struct keeper *keeper, uint64_t *last_number, struct command *command, int fds[JOB_FD_COUNT],
                      const struct job_listener *listener, void *owner, cordon_error *error);
