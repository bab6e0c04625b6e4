/* The caller's side of a new sandbox on another host. Its plan is made here too, against the caller's config, and
 * decides which files are copied; the host then makes its own, of the copies. */
#pragma once

#include "fleet/remote/worker_link.h"
#include "workspace/stage/stage.h"

struct remote_launch {
    const char *host;
    struct plan *plan;
    struct stage *stage;  /* of the workspace, if that may be written */
    struct stage *grants; /* one for each other place that may be */
    struct strings devices;
    struct files_link link;
};

/* Call remote_launch_free either way. */
int remote_launch_plan(struct remote_launch *launch, const char *host, const cordon_policy *policy, bool one_shot,
                       cordon_error *error);
/* Makes the stages, and sends the copies. */
int remote_launch_send_files(struct remote_launch *launch, const char *id, cordon_error *error);
/* Sends REMOTE_CREATE or REMOTE_RUN, and waits for the sandbox. */
int remote_launch_start(struct remote_launch *launch, const struct notice_listener *listener, json_t **reply,
                        cordon_error *error);
/* Establishes the workspace's stage, if there is one, for mirror_sync to fill later. */
int remote_launch_keep_stage(struct remote_launch *launch, cordon_error *error);
/* Removes the stages that were not established. */
void remote_launch_free(struct remote_launch *launch);

/* Fetches all of a stage's roots. `id` is the sandbox's. */
int remote_launch_fetch_stage(struct files_link *link, const char *id, struct stage *stage, cordon_error *error);
