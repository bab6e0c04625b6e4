/* Builds a template on a thread of the server, in a sandbox like any other of the tenant's, which ends with the server.
 *
 * A snapshot is taken after each step that changes files. The last is the template, and a later build of it goes on
 * from the last one whose steps are unchanged. The start command is tried after that, so nothing of its run is kept. */
#pragma once

#include "apps/server/core/request.h"
#include "apps/server/templates/template.h"

/* Marks the waiting `build` of the open template as building, and saves that. On success it takes the request's tenant
 * and body, the checked recipe, and closes the template. */
int template_builder_start(struct request *request, struct template *template, json_t *build);
