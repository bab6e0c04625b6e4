/* What cordon-service-init is to find in a service. The format is in providers/compose/service_init.h. */
#pragma once

#include "providers/compose/project.h"

/* Writes the spec, and adds it, the guest and cordon-service-init to the service's mounts. */
int init_spec_write(const struct project *project, const char *name, json_t *service, cordon_error *error);
