/* Stops a job at its timeout or its limits on CPU time and output, and follows up a kill that the guest ignores. */
#pragma once

#include "sandbox/job/job_state.h"

/* For a new job, before its streams are connected. */
void job_limits_init(struct job *job);
/* Before the command is sent: starts the budget watcher, where one is needed. */
int job_limits_watch_budgets(struct job *job, cordon_error *error);
/* The command has been sent. */
void job_limits_start(struct job *job);
/* Whether its timeout has passed, not counting the time for which the sandbox was frozen. */
bool job_limits_is_overdue(const struct job *job);
/* Sets again the timers that fell due while the sandbox was frozen. */
void job_limits_follow_thaw(struct job *job);
