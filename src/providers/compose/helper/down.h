/* Stacks by their label alone, so that neither Compose nor a file is needed to find or remove one. */
#pragma once

#include "providers/compose/helper/stack.h"

/* Ends the services, and makes the caller the owner of what they made in the request's "copy" of the workspace, which
 * could not otherwise be removed. A workspace that is the user's own is left alone: others may be at work in it. */
void down_restore_owner(const struct stack *stack);
/* Removes all that has the project's label. */
int down_stack(struct engine_api *api, const char *name, cordon_error *error);
/* The answer to COMPOSE_LIST. */
json_t *down_list_stacks(struct engine_api *api, cordon_error *error);
/* The stack's containers, as the engine lists them. */
json_t *down_list_containers(struct engine_api *api, const char *name, cordon_error *error);
