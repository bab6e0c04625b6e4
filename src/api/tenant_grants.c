#include "api/tenant_grants.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/tree_size.h"
#include "plan/secrets/secret_list.h"
#include "policy/policy.h"
#include "store/tokens.h"

int tenant_mount_volume(cordon_policy *policy, const struct tenant *tenant, const char *id, const char *path,
                        uint64_t room_bytes, cordon_error *error)
{
    char folder[PATH_MAX];
    char target[PATH_MAX];
    if (path[0] != '/' || !text_print(target, sizeof(target), "%s", path))
        return fail(error, CORDON_ERROR_INVALID, "a volume is mounted at an absolute path, not at '%.200s'", path);
    int status = token_place_folder(tenant->token, folder, error);
    if (status < 0)
        return status;
    path_clean(target);
    AUTO_FREE char *source = text_format("%s/" VOLUMES_KIND "/%s", folder, id);
    if (!source)
        return fail_memory(error);
    policy->volume_bytes = (policy->volumes.count ? policy->volume_bytes : room_bytes) + tree_size_of(source).bytes;
    strings_add(&policy->volumes, source);
    strings_add(&policy->volumes, target);
    return policy->volumes.failed ? fail_memory(error) : 0;
}

static int add_triple(struct strings *list, const char *host, const char *name, const char *value, cordon_error *error)
{
    strings_add(list, host);
    strings_add(list, name);
    strings_add(list, value);
    return list->failed ? fail_memory(error) : 0;
}

int tenant_set_header(cordon_policy *policy, const char *host, const char *name, const char *value, cordon_error *error)
{
    return add_triple(&policy->headers, host, name, value, error);
}

int tenant_add_secret(cordon_policy *policy, const char *host, const char *name, const char *value, cordon_error *error)
{
    return add_triple(&policy->given_secrets, host, name, value, error);
}

int tenant_check_secret(const char *name, const char *value, cordon_error *error)
{
    return secret_check_value(name, value, error);
}
