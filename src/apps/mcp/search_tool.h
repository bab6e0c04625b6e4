/* The tool that searches files by their contents and their names. The sandbox's own find and grep do the work, so it
 * has exactly a command's view, and a slow pattern holds up nothing else. */
#pragma once

#include "apps/mcp/request.h"

int search_tool_search(struct request *request, const json_t *arguments, cordon_error *error);
