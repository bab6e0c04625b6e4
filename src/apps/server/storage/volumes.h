/* E2B's volumes: folders of a token's own that outlive the sandboxes in which they are mounted. Each is the folder ID
 * and the document ID.json among the token's volumes. */
#pragma once

#include "apps/server/core/request.h"

/* Checks the pass for the volume that the route names. */
int volumes_check_pass(struct request *request, const char *pass);
/* Returns the folder of that volume. */
int volumes_open(struct request *request);

/* `mounts` is the array of {name, path} that E2B's clients send. */
int volumes_mount(struct request *request, cordon_policy *policy, const json_t *mounts);
