/* One container, from its creation to its removal. */
#pragma once

#include "providers/container/helper/image_pull.h"

#include <time.h>

/* The owner sets `api` and `name`, and `process` to -1. */
struct container {
    struct engine_api *api;
    const char *name;
    bool may_exist, started;
    time_t created;
    CURL *attachment;
    int process; /* a handle of its first process, if that is on this host */
};

/* Returns what was read back: "id", "pid" (0 unless it is known to be this host's), "limits", "engine", and the
 * image's "env" and "volumes". Nothing has been sent to the guest. */
json_t *container_start(struct container *container, const json_t *description, cordon_error *error);
/* Why the guest has gone: "message" and "out_of_memory". */
json_t *container_explain(struct container *container, const char *stderr_start);
void container_remove(struct container *container);

/* The engine's "memory_bytes", "milli_cpus" and "pids": 1 for each limit that it says it can apply. */
json_t *container_possible_limits(struct engine_api *api, const json_t *description, cordon_error *error);
