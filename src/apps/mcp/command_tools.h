/* The tools that run, follow and stop commands. Other calls are served while one of them waits. */
#pragma once

#include "apps/mcp/request.h"

int command_tools_run(struct request *request, const json_t *arguments, cordon_error *error);
int command_tools_read_output(struct request *request, const json_t *arguments, cordon_error *error);
int command_tools_stop(struct request *request, const json_t *arguments, cordon_error *error);
