/* A job in a checkpoint (keeper_checkpoint.h). Whoever started it is not there for the copy, so every restored job is a
 * detached one. It keeps its output, its terminal, and the input that the supervisor held for it. A caller's input and
 * further descriptors end. */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "sandbox/job/job.h"

/* Only a job that has a process can be saved. */
bool job_checkpoint_has_processes(const struct job *job);
/* Whether all the output that the tunnel has delivered has reached the job's owner, or waits in the owner's pipes. */
bool job_checkpoint_is_ready(const struct job *job);
void job_checkpoint_put(const struct job *job, struct buffer *out);

/* The first step: the command, whose STREAM_DESCRIPTOR are those streams that the job has. */
int job_checkpoint_get_command(struct cursor *saved, struct command *command, cordon_error *error);
/* The second. Takes the command and the descriptors, as keeper_start_job does. Its input may be -1, and then ends. */
struct job *job_checkpoint_get(struct keeper *keeper, struct cursor *saved, struct command *command,
                               int fds[JOB_FD_COUNT], const struct job_listener *listener, void *owner,
                               cordon_error *error);
