/* What the client's messages ask for. */
#pragma once

#include "apps/mcp/session.h"

/* A line is one message, a batch of them, or blank. */
void methods_serve_line(struct mcp_session *session, struct cursor line);
/* Refuses a line that is not served, under its id if `line` shows one. */
void methods_refuse_line(struct mcp_session *session, struct cursor line, const char *why);
