#include "apps/server/builder/template_launch.h"

#include "apps/common/handles.h"
#include "apps/server/builder/template_shell.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/storage/e2b_snapshots.h"
#include "apps/server/storage/snapshots.h"
#include "apps/server/templates/template.h"

#define START_KEY "cordon.start"
#define READY_KEY "cordon.ready"

/* Half of a sandbox's metadata. */
enum { COMMANDS_MAX_BYTES = 8192 };

/* The environment is in the sandbox's policy, where the caller's own variables have won. */
static json_t *noted_settings(const json_t *metadata)
{
    return json_pack("{s{} sO* sO* sO* sO*}", "env", "user", json_object_get(metadata, E2B_USER_KEY), "cwd",
                     json_object_get(metadata, E2B_CWD_KEY), "start", json_object_get(metadata, START_KEY), "ready",
                     json_object_get(metadata, READY_KEY));
}

/* A snapshot of a template's sandbox keeps its settings. */
static json_t *find_snapshot(struct request *request, const char *reference)
{
    AUTO_FREE char *id = e2b_snapshots_resolve(request, reference);
    AUTO_JSON json_t *report = id ? request_parse(request, cordon_snapshot_inspect(id, &request->error)) : NULL;
    if (!report)
        return NULL;
    return json_pack("{ss so sO*}", "snapshot", id, "settings", noted_settings(json_object_get(report, "metadata")),
                     "has_processes", json_object_get(report, "has_processes"));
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

int template_launch_check_commands(const json_t *settings, cordon_error *error)
{
    AUTO_JSON json_t *commands =
        json_pack("[O* O*]", json_object_get(settings, "start"), json_object_get(settings, "ready"));
    if (json_dumpb(commands, NULL, 0, JSON_COMPACT) > COMMANDS_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the start and ready commands are over %d bytes: copy a script instead",
                    COMMANDS_MAX_BYTES);
    return 0;
}

int template_launch_note(const json_t *origin, json_t *metadata, cordon_error *error)
{
    const json_t *settings = json_object_get(origin, "settings");
    json_t *added =
        json_pack("{sO* sO* sO* sO* sO*}", E2B_TEMPLATE_KEY, json_object_get(origin, "name"), E2B_USER_KEY,
                  json_object_get(settings, "user"), E2B_CWD_KEY, json_object_get(settings, "cwd"), START_KEY,
                  json_object_get(settings, "start"), READY_KEY, json_object_get(settings, "ready"));
    return json_object_update_new(metadata, added) < 0 ? fail_memory(error) : 0;
}

int template_launch_restart(struct request *request, const json_t *metadata)
{
    AUTO_JSON json_t *settings = noted_settings(metadata);
    AUTO(template_shell_free) struct shell shell = { request, .settings = settings };
    return settings ? template_shell_start(&shell) : fail_memory(&request->error);
}

int template_launch_start(struct request *request, const json_t *origin, const json_t *metadata)
{
    int status =
        json_is_true(json_object_get(origin, "has_processes")) ? 0 : template_launch_restart(request, metadata);
    if (status < 0)
        cordon_sandbox_destroy(request->sandbox, NULL);
    return status;
}
