/* E2B's control API. A template is a profile, and every option either tightens it or is refused. */
#include "apps/server/e2b/e2b_sandboxes.h"

#include "apps/common/handles.h"
#include "apps/server/builder/template_launch.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/e2b/e2b_lifecycle.h"
#include "apps/server/e2b/e2b_network.h"
#include "apps/server/e2b/idempotency.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/sandboxes/provision.h"
#include "apps/server/sandboxes/traffic.h"
#include "apps/server/storage/attachments.h"

#include <string.h>

static int check_metadata(json_t *metadata, cordon_error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value)
        if (text_after(key, "cordon."))
            return fail(error, CORDON_ERROR_INVALID,
                        "metadata '%.80s': keys that start with 'cordon.' are the server's", key);
    return 0;
}

static int check_create(json_t *body, cordon_error *error)
{
    static const struct field fields[] = {
        { "templateID", FIELD_TEXT, true },
        { "timeout", .type = FIELD_COUNT },
        { "metadata", .type = FIELD_TEXT_MAP },
        { "envVars", .type = FIELD_TEXT_MAP },
        { "secure", .type = FIELD_SWITCH },
        { "allow_internet_access", .type = FIELD_SWITCH },
        { "network", .type = FIELD_OBJECT },
        { "autoPause", .type = FIELD_SWITCH },
        { "autoPauseMemory", .type = FIELD_SWITCH },
        { "autoResume", .type = FIELD_OBJECT },
        { "volumeMounts", .type = FIELD_OBJECTS },
        { "cpuCount", .type = FIELD_COUNT },
        { "memoryMB", .type = FIELD_COUNT },
        { "mcp", .type = FIELD_OBJECT },
        { 0 },
    };
    /* Two of these ask nothing of the server. Whatever "secure" says, the answer has a pass, which clients then send.
     * For "mcp" the client itself starts a gateway that the template must have. */
    int status = fields_check(body, fields, error);
    return status < 0 ? status : check_metadata(json_object_get(body, "metadata"), error);
}

static int apply_options(cordon_policy *policy, const json_t *body, cordon_error *error)
{
    AUTO_JSON json_t *options = json_pack(
        "{sO* sO* so*}", "env", json_object_get(body, "envVars"), "cpus", json_object_get(body, "cpuCount"), "memory",
        json_object_get(body, "memoryMB") ? json_sprintf("%uM", fields_count(body, "memoryMB")) : NULL);
    int status = options ? tenant_tighten(policy, options, error) : fail_memory(error);
    return status < 0 ? status : tenant_default_home(policy, E2B_HOME, error);
}

static json_t *with_pass(const struct request *request, json_t *description)
{
    char pass[TENANT_PASS_SIZE];
    tenant_make_pass(&request->tenant, cordon_sandbox_id(request->sandbox), pass);
    json_object_set_new(description, "envdAccessToken", json_string(pass));
    traffic_describe(request, description);
    return description;
}

json_t *e2b_describe_connection(const struct request *request, const char *profile)
{
    return with_pass(request, json_pack("{ss ss ss ss}", "sandboxID", cordon_sandbox_id(request->sandbox), "templateID",
                                        profile ? profile : "", "clientID", "cordon", "envdVersion", ENVD_VERSION));
}

static int reply_connection(struct request *request, unsigned status, const char *profile)
{
    return reply_json(request, status, e2b_describe_connection(request, profile));
}

/* A profile, or else a built template or a snapshot, which is then the `origin`. */
static cordon_policy *policy_for(struct request *request, const char *reference, json_t **origin)
{
    cordon_error cause;
    cordon_policy *policy = tenant_policy(&request->tenant, reference, &cause);
    *origin = policy ? NULL : template_launch_find(request, reference, &cause);
    return *origin ? template_launch_policy(request, *origin) : policy;
}

static int create(struct request *request, bool is_v2)
{
    json_t *body = request->body;
    AUTO(idempotency_end) struct idempotency once = { 0 };
    int made = check_create(body, &request->error) < 0 ? request_failed(request) : idempotency_begin(request, &once);
    if (made)
        return made < 0 ? made : reply_connection(request, MHD_HTTP_CREATED, e2b_template_of(request->record));
    AUTO_JSON json_t *origin = NULL;
    AUTO_POLICY cordon_policy *policy = policy_for(request, json_member_text(body, "templateID"), &origin);
    AUTO_JSON json_t *metadata = json_object();
    json_object_update(metadata, json_object_get(body, "metadata"));
    if (!policy || attachments_note(request, metadata) < 0 || attachments_apply(request, policy, metadata) < 0 ||
        apply_options(policy, body, &request->error) < 0 ||
        e2b_lifecycle_apply(policy, body, metadata, &request->error) < 0 ||
        e2b_network_apply(policy, body, is_v2, &request->error) < 0 || traffic_note(request, metadata) < 0 ||
        idempotency_note(&once, policy, metadata, &request->error) < 0 ||
        template_launch_note(origin, metadata, &request->error) < 0 ||
        provision_sandbox(request, policy, metadata) < 0 || template_launch_start(request, origin, metadata) < 0)
        return request_failed(request);
    const char *built = json_member_text(origin, "name");
    return reply_connection(request, MHD_HTTP_CREATED, built ? built : tenant_profile_id(policy));
}

int e2b_create(struct request *request)
{
    return create(request, false);
}

int e2b_create_v2(struct request *request)
{
    return create(request, true);
}

int e2b_get(struct request *request)
{
    int status = e2b_lifecycle_require_live(request);
    if (status < 0)
        return status;
    json_t *description = e2b_describe(request->record);
    e2b_lifecycle_describe(request->record, description);
    e2b_network_describe(request->record, description);
    traffic_describe_settings(request, json_object_get(description, "network"));
    return reply_json(request, MHD_HTTP_OK, with_pass(request, description));
}

int e2b_connect(struct request *request)
{
    int resumed = e2b_lifecycle_connect(request);
    return resumed < 0
               ? resumed
               : reply_connection(request, resumed ? MHD_HTTP_CREATED : MHD_HTTP_OK, e2b_template_of(request->record));
}

int e2b_resume(struct request *request)
{
    if (text_equal(e2b_state(request->record), "running"))
        return fail(&request->error, CORDON_ERROR_CONFLICT, "sandbox %s is not paused",
                    cordon_sandbox_id(request->sandbox));
    return e2b_connect(request);
}

int e2b_kill(struct request *request)
{
    int status = e2b_lifecycle_require_live(request);
    return reply_done(request, status < 0 ? status : cordon_sandbox_destroy(request->sandbox, &request->error));
}
