/* What starting a command has in common between the APIs. */
#pragma once

#include "apps/server/core/request.h"

/* The arguments are `first`, unless it is NULL, and then the checked FIELD_TEXTS `rest`. */
cordon_command *commands_make(const char *first, const json_t *rest, const json_t *env, cordon_error *error);
/* Starts it detached, and sets request->exec_id. For a command that could not be started it returns 1 and gives the
 * result. */
int commands_start_detached(struct request *request, cordon_command *command, bool await_reader, json_t **result);
/* As a tenant may see it. */
json_t *commands_result(const cordon_result *result);
