/* The Compose files that are really used, in the syntax that both Compose 1.29 and Compose 2 know. These return NULL
 * when out of memory. */
#pragma once

#include "providers/compose/helper/stack.h"

json_t *generate_builds(const struct stack *stack);
/* Compose 1 waits for a dependency's condition even when it starts nothing, so creation takes a file without them. */
json_t *generate_stack(const struct stack *stack, bool ordered);
/* Of the image that is built for a service. Allocates. */
char *generate_image_name(const struct stack *stack, const char *service);
