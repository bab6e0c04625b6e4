/* A command's output as a stream of JSON objects, one on each line. */
#pragma once

#include "apps/server/core/request.h"

/* The command ends with the request. */
int v1_output_attach(struct request *request, cordon_command *command);
int v1_output_logs(struct request *request, const char *exec_id, unsigned flags);
