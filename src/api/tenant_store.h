/* What the server keeps for a tenant between requests, such as volumes, secrets and templates. Each thing is a JSON
 * object in the file tenants/TOKEN/KIND/NAME.json of the state folder, so no tenant can name another's. */
#pragma once

#include "api/tenant.h"

enum { TENANT_NAME_MAX = 128, TENANT_DOCUMENT_MAX_BYTES = 4 << 20 };

/* Returns the folder of that kind, which may hold other files too, for the functions below. */
int tenant_store_open(const struct tenant *tenant, const char *kind, cordon_error *error);
/* The same, locked until it is closed, for whoever counts or reads before writing. Readers need no lock. */
int tenant_store_lock(const struct tenant *tenant, const char *kind, cordon_error *error);

/* A name has letters, digits, '_', '-' and '.', and no '.' first. Any other is not found, and cannot be saved. */
json_t *tenant_store_load(int folder, const char *name, cordon_error *error);
/* An array, by name. */
json_t *tenant_store_list(int folder, cordon_error *error);
/* Creates or replaces it, for good once this returns. Adds the format's "schema_version". */
int tenant_store_save(int folder, const char *name, json_t *document, cordon_error *error);
int tenant_store_remove(int folder, const char *name, cordon_error *error);

/* What all of that takes on the disk, together with the tenant's snapshots. */
int tenant_store_measure(const struct tenant *tenant, uint64_t *bytes, cordon_error *error);

/* Encrypt and decrypt text with a key that follows from the token, so they need a request that has shown the token
 * itself. The token is not stored, and so the state folder alone reveals nothing that is sealed. Both allocate. */
char *tenant_seal(const struct tenant *tenant, const char *text, cordon_error *error);
char *tenant_unseal(const struct tenant *tenant, const char *sealed, cordon_error *error);
