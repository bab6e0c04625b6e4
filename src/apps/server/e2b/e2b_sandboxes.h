#pragma once

#include "apps/server/core/request.h"

/* What a client needs to use the request's sandbox. */
json_t *e2b_describe_connection(const struct request *request, const char *profile);
