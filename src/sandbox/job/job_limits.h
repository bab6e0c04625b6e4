/* Stops a job at its timeout or its limits on CPU time and output, and follows up a kill that the guest ignores. */
#pragma once

#include "sandbox/job/job_state.h"

/* For a new job, before its streams are connected. */
void job_limits_init(struct job *job);
/* Before the command is sent: starts the budget watcher, where one is needed. */
int job_limits_watch_budgets(struct job *job, cordon_error *error);
/* The command has been sent. */
void job_limits_start(struct job *job);
