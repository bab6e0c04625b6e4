#include "apps/server/template_launch.h"

#include "apps/common/handles.h"
#include "apps/server/e2b.h"
#include "apps/server/e2b_snapshots.h"
#include "apps/server/snapshots.h"
#include "apps/server/template_shell.h"
#include "apps/server/templates/template.h"

/* A snapshot of a template's sandbox keeps its user and folder. Its environment is in its policy. */
static json_t *find_snapshot(struct request *request, const char *reference)
{
    AUTO_FREE char *id = e2b_snapshots_resolve(request, reference);
    AUTO_JSON json_t *report = id ? request_parse(request, cordon_snapshot_inspect(id, &request->error)) : NULL;
    const json_t *metadata = json_object_get(report, "metadata");
    if (!report)
        return NULL;
    return json_pack("{ss s{s{} sO* sO*}}", "snapshot", id, "settings", "env", "user",
                     json_object_get(metadata, E2B_USER_KEY), "cwd", json_object_get(metadata, E2B_CWD_KEY));
}

json_t *template_launch_find(struct request *request, const char *reference, const cordon_error *otherwise)
{
    bool is_known;
    cordon_error cause;
    AUTO_JSON json_t *build = template_resolve(&request->tenant, reference, &is_known, &cause);
    if (build)
        return json_pack("{sO sO sO}", "name", json_object_get(build, "name"), "snapshot",
                         json_object_get(build, "snapshot"), "settings", json_object_get(build, "settings"));
    json_t *snapshot = cause.code == CORDON_ERROR_NOT_FOUND ? find_snapshot(request, reference) : NULL;
    if (!snapshot && (is_known || cause.code != CORDON_ERROR_NOT_FOUND))
        request->error = cause;
    else if (!snapshot && request->error.code == CORDON_ERROR_NOT_FOUND)
        request->error = *otherwise;
    return snapshot;
}

cordon_policy *template_launch_policy(struct request *request, const json_t *origin)
{
    cordon_error *error = &request->error;
    AUTO_POLICY cordon_policy *policy = snapshots_policy(request, json_member_text(origin, "snapshot"));
    AUTO_JSON json_t *options = json_pack("{sO}", "env", json_object_get(json_object_get(origin, "settings"), "env"));
    if (!policy || (options ? tenant_tighten(policy, options, error) : fail_memory(error)) < 0)
        return NULL;
    return take_pointer(&policy);
}

int template_launch_note(const json_t *origin, json_t *metadata, cordon_error *error)
{
    const json_t *settings = json_object_get(origin, "settings");
    json_t *added = json_pack("{sO* sO* sO*}", E2B_TEMPLATE_KEY, json_object_get(origin, "name"), E2B_USER_KEY,
                              json_object_get(settings, "user"), E2B_CWD_KEY, json_object_get(settings, "cwd"));
    return json_object_update_new(metadata, added) < 0 ? fail_memory(error) : 0;
}

int template_launch_start(struct request *request, const json_t *origin)
{
    if (!origin)
        return 0;
    /* The environment is the sandbox's by now, where the caller's own variables win. */
    AUTO_JSON json_t *settings = json_copy(json_object_get(origin, "settings"));
    AUTO(template_shell_free) struct shell shell = { request, .settings = settings };
    json_object_del(settings, "env");
    int status = settings ? template_shell_start(&shell) : fail_memory(&request->error);
    if (status < 0)
        cordon_sandbox_destroy(request->sandbox, NULL);
    return status;
}
