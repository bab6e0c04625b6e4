/* Who is calling, and which sandboxes are theirs. */
#pragma once

#include "apps/server/core/request.h"

int access_check(struct request *request);
/* What follows "Authorization: Bearer", right or wrong; or NULL. */
const char *access_bearer_token(const struct request *request);
/* Whether the request's record is of a sandbox that its tenant may use. */
bool access_is_own(const struct request *request);
/* For Connect, this is part of the call, since only then does a stream's client get to see why it failed. */
int access_check_user(struct request *request);
/* Calls cordon_list or cordon_events, for no more than the token may see. */
json_t *access_query(struct request *request, char *(*query)(const char *const *, cordon_error *),
                     struct strings *filters);
