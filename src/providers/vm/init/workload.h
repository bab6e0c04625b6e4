/* The guest and its commands. They get namespaces and a cgroup, so that whatever they do, init is left able to send the
 * workspace back. */
#pragma once

#include "providers/vm/init/init.h"

/* Serves INIT_CONFIGURE. */
int workload_configure(struct init *init, struct cursor *body, cordon_error *error);
int workload_start(struct init *init, cordon_error *error);
int workload_freeze(const struct init *init, cordon_error *error);
/* Serves INIT_THAW. */
int workload_thaw(const struct init *init, struct cursor *body, cordon_error *error);
struct usage workload_usage(const struct init *init);
/* Returns once no process of it is left. */
void workload_end(struct init *init);
