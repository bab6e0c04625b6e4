/* Compose and the engine each drop what they do not know, so what they made is read back before it starts. */
#pragma once

#include "providers/compose/helper/stack.h"

/* The engine's record of a service's container. */
json_t *inspect_service(const struct stack *stack, const char *service, cordon_error *error);
/* Fails unless the engine has made each container and network with the walls that were asked for. */
int inspect_walls(const struct stack *stack, cordon_error *error);
