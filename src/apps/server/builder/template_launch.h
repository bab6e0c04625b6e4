/* A sandbox from a built template or a snapshot, with the environment, user, folder and start command that go with it.
 */
#pragma once

#include "apps/server/core/request.h"

/* {snapshot, settings}, and a built template's name, for NAME[:TAG] or a snapshot's id. If it is neither, the failure
 * is `otherwise`: that of looking for a profile. */
json_t *template_launch_find(struct request *request, const char *reference, const cordon_error *otherwise);
cordon_policy *template_launch_policy(struct request *request, const json_t *origin);

/* The commands must fit into the metadata of each sandbox. */
int template_launch_check_commands(const json_t *settings, cordon_error *error);
/* Adds the settings to the new sandbox's metadata, so that they outlast the template. `origin` may be NULL. */
int template_launch_note(const json_t *origin, json_t *metadata, cordon_error *error);
/* Runs the start and ready commands that the metadata has, if any, in the request's sandbox. */
int template_launch_restart(struct request *request, const json_t *metadata);
/* The same for a new one, which is destroyed if this fails. Nothing runs where `origin`, or a snapshot's report in its
 * place, "has_processes". */
int template_launch_start(struct request *request, const json_t *origin, const json_t *metadata);
