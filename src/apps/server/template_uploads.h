/* The archives that COPY steps unpack. They are kept for a day in the tenant's store, under the hash that the client
 * gave, and the server never looks into one. */
#pragma once

#include "api/tenant.h"

int template_uploads_check_hash(const char *hash, cordon_error *error);
/* Returns a descriptor. */
int template_uploads_open(const struct tenant *tenant, const char *hash, cordon_error *error);
