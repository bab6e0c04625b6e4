/* The tools on files. They have exactly a command's view and rights, since the guest does the work. */
#pragma once

#include "apps/mcp/request.h"

int file_tools_read(struct request *request, const json_t *arguments, cordon_error *error);
int file_tools_read_image(struct request *request, const json_t *arguments, cordon_error *error);
int file_tools_edit(struct request *request, const json_t *arguments, cordon_error *error);
int file_tools_write(struct request *request, const json_t *arguments, cordon_error *error);
int file_tools_list(struct request *request, const json_t *arguments, cordon_error *error);
