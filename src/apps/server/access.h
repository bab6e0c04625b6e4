/* Who is calling, and which sandboxes are theirs. */
#pragma once

#include "apps/server/request.h"

int access_check(struct request *request);
/* For Connect, this is part of the call, since only then does a stream's client get to see why it failed. */
int access_check_user(struct request *request);
/* Calls cordon_list or cordon_events, for no more than the token may see. */
json_t *access_query(struct request *request, char *(*query)(const char *const *, cordon_error *),
                     struct strings *filters);
