/* The keys of a service: those that pass, those that are passed over, and why each of the rest is refused. */
#pragma once

#include "providers/compose/file/keys.h"

/* Returns the service as providers/compose/file/compose_file.h describes it, or NULL. */
json_t *service_read(struct parser *parser, const struct node *node);
