/* A sandbox from a built template or a snapshot, with the environment, user, folder and start command that go with it.
 */
#pragma once

#include "apps/server/request.h"

/* {snapshot, settings}, and a built template's name, for NAME[:TAG] or a snapshot's id. If it is neither, the failure
 * is `otherwise`: that of looking for a profile. */
json_t *template_launch_find(struct request *request, const char *reference, const cordon_error *otherwise);
cordon_policy *template_launch_policy(struct request *request, const json_t *origin);

/* These two do nothing for a NULL `origin`. The first adds to the new sandbox's metadata. */
int template_launch_note(const json_t *origin, json_t *metadata, cordon_error *error);
/* In the request's new sandbox, which is destroyed if this fails. */
int template_launch_start(struct request *request, const json_t *origin);
