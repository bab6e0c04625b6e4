/* The tool that runs a command. It answers when the command ends, and other calls are served meanwhile. */
#pragma once

#include "apps/mcp/session.h"

int command_tools_run(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error);
/* Kills the command of that call, or with NULL all of them, without an answer. */
void command_tools_cancel(struct mcp_session *session, const json_t *id);
