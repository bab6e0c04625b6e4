/* The sandbox's policy in words, for the model. */
#pragma once

#include "apps/mcp/session.h"

/* `record` is the sandbox's. Allocates; NULL when out of memory. */
char *instructions_describe_policy(const struct mcp_session *session, const json_t *record);
