/* Validating another host's reply to a query, which is untrusted. Nothing gets through but the shapes of docs/schemas.
 */
#pragma once

#include "base/json.h"

/* Rebuilds the reply, with only the members that the schemas have. NULL if one is missing, too long or of the wrong
 * type. */
json_t *query_reply_validate(const json_t *request, const json_t *reply, cordon_error *error);
