/* The archives that COPY steps unpack. They are kept for some hours in the tenant's store, under the hash that the
 * client gave, and the server never looks into one. */
#pragma once

#include "api/tenant.h"

int template_uploads_check_hash(const char *hash, cordon_error *error);
/* Removes those that no build can still need. */
void template_uploads_remove_old(const struct tenant *tenant);
/* Returns a descriptor. */
int template_uploads_open(const struct tenant *tenant, const char *hash, cordon_error *error);
