/* The caller's side of a new sandbox on another host. Its plan is made here too, against the caller's config, and
 * decides which files travel; the host then makes its own, of the copies. */
#pragma once

#include "client/host_link.h"
#include "workspace/stage/stage.h"

struct voyage {
    const char *host;
    struct plan *plan;
    struct stage *stage;  /* of the workspace, if that may be written */
    struct stage *grants; /* one for each other place that may be */
    struct strings devices;
    struct files_link link;
};

/* Call voyage_free either way. */
int voyage_plan(struct voyage *voyage, const char *host, const cordon_policy *policy, bool one_shot,
                cordon_error *error);
/* Makes the stages, and sends the copies. */
int voyage_load(struct voyage *voyage, const char *id, cordon_error *error);
/* Sends REMOTE_CREATE or REMOTE_RUN, and waits for the sandbox. */
int voyage_start(struct voyage *voyage, const struct listener *listener, json_t **answer, cordon_error *error);
/* Establishes the workspace's stage, if there is one, for mirror_sync to fill later. */
int voyage_leave_stage(struct voyage *voyage, cordon_error *error);
/* Removes the stages that were not established. */
void voyage_free(struct voyage *voyage);

/* Fetches all of a stage's roots. `id` is the sandbox's. */
int stage_fetch(struct files_link *link, const char *id, struct stage *stage, cordon_error *error);
