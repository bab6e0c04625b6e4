/* What a tenant may add to a sandbox, because it is the tenant's own: volumes, headers and secrets. None of it is an
 * option, and no snapshot keeps it. */
#pragma once

#include "api/tenant.h"

#define VOLUMES_KIND "volumes"

/* `id` names a folder among the tenant's volumes. The sandbox's volumes may together grow by `room_bytes`. */
int tenant_mount_volume(cordon_policy *policy, const struct tenant *tenant, const char *id, const char *path,
                        uint64_t room_bytes, cordon_error *error);

/* Sets a header in every HTTPS request to `host`, if the policy allows that host. The sandbox does not see it. */
int tenant_set_header(cordon_policy *policy, const char *host, const char *name, const char *value,
                      cordon_error *error);
/* Treats `value` as --secret does, but allows no host, and sets no variable. */
int tenant_add_secret(cordon_policy *policy, const char *host, const char *name, const char *value,
                      cordon_error *error);
/* Whether a value could be a secret. */
int tenant_check_secret(const char *name, const char *value, cordon_error *error);
