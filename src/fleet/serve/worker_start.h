/* The worker's requests that start a sandbox. */
#pragma once

#include "fleet/serve/worker.h"

/* REMOTE_CREATE: starts the keeper of a long-lived sandbox. */
int worker_start_sandbox(struct worker *worker, struct cursor *body, cordon_error *error);
/* REMOTE_RUN: the worker is itself the keeper, until the command has ended. */
int worker_start_run(struct worker *worker, struct cursor *body, cordon_error *error);
