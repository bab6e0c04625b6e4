#include "apps/server/storage/attachments.h"

#include "api/tenant_store.h"
#include "apps/server/storage/header_rules.h"
#include "apps/server/storage/volumes.h"
#include "base/path.h"

#define MOUNTS_KEY "cordon.volumeMounts"
#define RULES_KEY "cordon.rules"

static int note(json_t *metadata, const char *key, char *text, cordon_error *error)
{
    AUTO_FREE char *owned = text;
    if (!owned)
        return -error->code;
    return json_object_set_new(metadata, key, json_string(owned)) < 0 ? fail_memory(error) : 0;
}

int attachments_note(struct request *request, json_t *metadata)
{
    cordon_error *error = &request->error;
    json_t *mounts = json_object_get(request->body, "volumeMounts");
    json_t *rules = json_object_get(json_object_get(request->body, "network"), "rules");
    int status =
        json_array_size(mounts) ? note(metadata, MOUNTS_KEY, json_finish(json_incref(mounts), error), error) : 0;
    if (status < 0 || json_object_size(rules) == 0)
        return status;
    AUTO_FREE char *text = json_finish(json_incref(rules), error);
    return note(metadata, RULES_KEY, text ? tenant_seal(&request->tenant, text, error) : NULL, error);
}

json_t *attachments_mounts(const json_t *metadata)
{
    const char *text = json_member_text(metadata, MOUNTS_KEY);
    AUTO_JSON json_t *mounts = text ? json_loads(text, 0, NULL) : NULL;
    return json_is_array(mounts) ? take_pointer(&mounts) : json_array();
}

static bool make_absolute(const char *home, const char *path, char out[PATH_MAX])
{
    if (!path || !text_print(out, PATH_MAX, "%s/%s", path[0] == '/' ? "" : home, path))
        return false;
    path_clean(out);
    return true;
}

bool attachments_path_is_in_volume(const json_t *metadata, const char *home, const char *path)
{
    char file[PATH_MAX];
    char folder[PATH_MAX];
    AUTO_JSON json_t *mounts = make_absolute(home, path, file) ? attachments_mounts(metadata) : NULL;
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (make_absolute(home, json_member_text(json_array_get(mounts, i), "path"), folder) &&
            path_within(file, folder))
            return true;
    return false;
}

static json_t *read_rules(struct request *request, const json_t *metadata)
{
    const char *sealed = json_member_text(metadata, RULES_KEY);
    AUTO_FREE char *text = sealed ? tenant_unseal(&request->tenant, sealed, &request->error) : NULL;
    return !sealed ? json_object() : text ? json_loads(text, 0, NULL) : NULL;
}

int attachments_apply(struct request *request, cordon_policy *policy, const json_t *metadata)
{
    AUTO_JSON json_t *mounts = attachments_mounts(metadata);
    AUTO_JSON json_t *rules = read_rules(request, metadata);
    int status = mounts && rules ? volumes_mount(request, policy, mounts) : request_failed(request);
    return status < 0 ? status : header_rules_apply(request, policy, rules);
}

int attachments_check_owner(struct request *request, const json_t *record)
{
    const json_t *metadata = json_object_get(record, "metadata");
    if (text_equal(json_member_text(record, "owner"), request->tenant.owner) ||
        (!json_object_get(metadata, MOUNTS_KEY) && !json_object_get(metadata, RULES_KEY)))
        return 0;
    return fail(&request->error, CORDON_ERROR_REFUSED,
                "the sandbox has another token's volumes or rules: use that token, or start from a snapshot");
}

int attachments_check_same_rules(struct request *request, const json_t *metadata, const json_t *rules)
{
    AUTO_JSON json_t *standing = read_rules(request, metadata);
    if (!standing)
        return request_failed(request);
    if (json_object_size(standing) + json_object_size(rules) == 0 || json_equal(standing, rules))
        return 0;
    return fail(&request->error, CORDON_ERROR_INVALID,
                "a sandbox's 'rules' cannot change while it lives: send the same ones again, or make a new sandbox");
}
