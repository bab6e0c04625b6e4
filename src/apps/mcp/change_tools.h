/* The tools that show and undo the sandbox's changes. None applies a held file, or overwrites the user's work. */
#pragma once

#include "apps/mcp/request.h"

int change_tools_diff_stage(struct request *request, const json_t *arguments, cordon_error *error);
int change_tools_diff_step(struct request *request, const json_t *arguments, cordon_error *error);
int change_tools_undo(struct request *request, const json_t *arguments, cordon_error *error);
