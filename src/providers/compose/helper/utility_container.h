/* Containers of Cordon's own in a stack, named PROJECT.NAME, in which cordon-service-init does one job. An image
 * only gives such a container its root: nothing of it runs. */
#pragma once

#include "providers/compose/helper/stack.h"

/* Takes cordon-service-init's `arguments`, and the `settings` to lay over a HostConfig that allows nothing. */
int utility_container_create(const struct stack *stack, const char *name, const char *user, json_t *arguments,
                             json_t *settings, cordon_error *error);
int utility_container_start(const struct stack *stack, const char *name, cordon_error *error);
void utility_container_wait(const struct stack *stack, const char *name);
