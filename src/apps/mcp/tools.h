/* The tools that a model is offered. One table gives both the schemas that it sees and the checks on what it sends.
 *
 * A tool's function gets arguments that match its schema, with no null among them. It answers now or later; or it
 * fails, and is answered for. */
#pragma once

#include "apps/mcp/request.h"

json_t *tools_list(const struct request *request);
/* Fails only for a tool that does not exist: any other trouble is the call's answer. */
int tools_call(struct request *request, const json_t *params, cordon_error *error);
