/* A service's mounts. Wherever it binds a folder of the workspace, the plan's covers within that folder come along. */
#pragma once

#include "providers/compose/project.h"

/* Finds each bind's source, and adds the covers, and for the main service the plan's whole view. */
int binds_resolve(struct project *project, const char *name, json_t *service, cordon_error *error);
