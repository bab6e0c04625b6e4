/* The tools that a model is offered. One table gives both the schemas that it sees and the checks on what it sends.
 *
 * A tool's function gets arguments that match its schema, and answers now or later; or it fails, and is answered for.
 */
#pragma once

#include "apps/mcp/session.h"

json_t *tools_list(const struct mcp_session *session);
/* Fails only for a tool that does not exist: any other trouble is the call's answer. */
int tools_call(struct mcp_session *session, json_t *id, const json_t *params, cordon_error *error);
