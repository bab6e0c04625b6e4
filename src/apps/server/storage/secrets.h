/* E2B's secrets: values that a token stores, and names in the headers of a sandbox's network rules. Each is a document
 * under its name, with the value sealed. */
#pragma once

#include "apps/server/core/request.h"

/* Allocates. CORDON_ERROR_INVALID if there is none of that name. */
char *secrets_value(struct request *request, const char *name);
