/* Holds this process's descendants still, with no privilege and no resource group. A thread does the work, so that the
 * caller can go on answering the system calls that they wait in.
 *
 * Each of their threads is stopped as a debugger would, which neither it nor its parent is told of, and which no signal
 * but SIGKILL ends. One that cannot be traced gets SIGSTOP instead, and is killed if it then continues itself. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct process_freezer;

/* `trusted` are children that run the caller's own code. With `trusted_only`, no other process is touched. */
struct process_freezer *process_freezer_start(const pid_t *trusted, size_t count, bool trusted_only,
                                              cordon_error *error);
/* Becomes readable once all stand still, or that has failed. */
int process_freezer_fd(const struct process_freezer *freezer);
/* Which of the two it was. */
int process_freezer_result(const struct process_freezer *freezer, cordon_error *error);
/* Lets them go on as they were, at any stage. Accepts NULL. */
void process_freezer_stop(struct process_freezer *freezer);
