/* Which handler serves which method and path. */
#pragma once

#include "apps/server/core/request.h"

/* Sets the request's route, dialect and parameters. */
int routes_find(struct request *request, const char *method, const char *path);
