/* The tools on files. They have exactly a command's view and rights, since the guest does the work. */
#pragma once

#include "apps/mcp/session.h"

int file_tools_read(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error);
int file_tools_write(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error);
int file_tools_list(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error);
