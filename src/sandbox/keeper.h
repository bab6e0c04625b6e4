/* The keeper owns one sandbox from outside, with the rights of the user who asked for it. It picks and starts the
 * provider, checks the guest's evidence, and holds the deadlines, the meters and the gate.
 *
 *   caller ── socket ── keeper ── channel ── guest ── slot ── command
 *                         ├── cleaner        removes what was made, should the keeper be killed
 *                         └── cordon-meter   enforces a one-shot run's budgets while the keeper is suspended
 *
 * The guest, its slots and their commands are inside the walls, so everything that comes over the channel is untrusted.
 *
 * A keeper is an object on a loop. A one-shot run drives it from a thread of the caller's process; a long-lived sandbox
 * has a process for it, the supervisor. SIGPIPE must be blocked or ignored. Each of these uses only those before it:
 *
 *   metering/     energy, devices in use, and digests of streams
 *   in_process/   runs a C function, with no guest
 *   core/         the keeper's state, and what it holds: limits, slots, the network, the stage
 *   unsaved/      keeps files that would end with the sandbox
 *   job/          one command, with its streams and its result
 *   this folder   the launch (launch.c), and the keeper's life
 *   supervisor/   the process of a long-lived sandbox */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "sandbox/job/job.h"

/* Takes the plan, also on failure, and turns the loop until the guest is ready. */
struct keeper *keeper_open(struct loop *loop, struct plan *plan, cordon_error *error);
/* The same for a one-shot sandbox, from its policy, which may be NULL. Quicker than making the plan first. */
struct keeper *keeper_open_one_shot(struct loop *loop, const cordon_policy *policy, cordon_error *error);

/* Takes the command's contents and the descriptors, also on failure. Output that comes after the command's end is
 * discarded, or for a detached command still written. */
struct job *keeper_start_job(struct keeper *keeper, struct command *command, int fds[JOB_FD_COUNT],
                             const struct job_listener *listener, void *owner, cordon_error *error);

/* Ends every process and removes everything. Jobs that still run finish as "killed". Not from a callback. */
void keeper_close(struct keeper *keeper);
/* keeper_close for a one-shot run whose command has finished, which first lets its last bytes through the gate. */
void keeper_finish(struct keeper *keeper);
