/* The worker's requests that are about this host's snapshots. */
#pragma once

#include "fleet/serve/worker.h"

int worker_snapshots_copy_tree(struct worker *worker, struct cursor *body, cordon_error *error);
int worker_snapshots_remove(struct worker *worker, struct cursor *body, cordon_error *error);
int worker_snapshots_verify(struct worker *worker, struct cursor *body, cordon_error *error);
