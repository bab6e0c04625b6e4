/* E2B's control API. A template is a profile, and every option either tightens it or is refused. */
#include "apps/common/handles.h"
#include "apps/server/attachments.h"
#include "apps/server/e2b.h"
#include "apps/server/fields.h"
#include "apps/server/handlers.h"
#include "apps/server/provision.h"
#include "apps/server/reply.h"
#include "apps/server/traffic.h"
#include "base/units.h"
#include "os/clock.h"

#include <string.h>

#define ALL_TRAFFIC "0.0.0.0/0"

enum { CONNECT_DEFAULT_SECONDS = 300 };

static int cut_off(cordon_policy *policy, const json_t *allowed, cordon_error *error)
{
    AUTO_JSON json_t *options = json_pack("{ss sO? s[] s[] s[] sb}", "net", "none", "allow_host", allowed, "host_port",
                                          "secret", "allow_registry", "ask", false);
    return options ? tenant_tighten(policy, options, error) : fail_memory(error);
}

static int apply_network(cordon_policy *policy, json_t *network, cordon_error *error)
{
    static const struct field fields[] = {
        { "allowOut", .type = FIELD_TEXTS },
        { "denyOut", .type = FIELD_TEXTS },
        { "allowPublicTraffic", .type = FIELD_SWITCH },
        { "maskRequestHost", .type = FIELD_TEXT },
        { "rules", .type = FIELD_OBJECT },
        { 0 },
    };
    int status = fields_check(network, fields, error);
    if (status < 0)
        return status;
    const json_t *allowed = json_object_get(network, "allowOut");
    const json_t *denied = json_object_get(network, "denyOut");
    bool denies_all = false;
    for (size_t i = 0; i < json_array_size(denied); i++)
        denies_all |= text_equal(json_string_value(json_array_get(denied, i)), ALL_TRAFFIC);
    if (denies_all)
        return cut_off(policy, allowed, error);
    /* In E2B an allowance beats a denial, and here it is the other way round. */
    if (json_array_size(allowed))
        return fail(error, CORDON_ERROR_INVALID, "allowOut is supported only with a denyOut of " ALL_TRAFFIC);
    for (size_t i = 0; status == 0 && i < json_array_size(denied); i++)
        status = tenant_deny_host(policy, json_string_value(json_array_get(denied, i)), error);
    return status;
}

/* Clients of the first API send "true" unless they are told otherwise, so there it cannot be a demand. */
static int apply_internet_access(cordon_policy *policy, const json_t *body, bool true_is_a_demand, cordon_error *error)
{
    const json_t *access = json_object_get(body, "allow_internet_access");
    if (json_is_false(access))
        return cut_off(policy, json_object_get(json_object_get(body, "network"), "allowOut"), error);
    if (access && true_is_a_demand && !tenant_has_network(policy))
        return fail(error, CORDON_ERROR_REFUSED,
                    "allow_internet_access: template '%s' has no network; use a profile with allow_host",
                    tenant_profile_id(policy));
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
        { "autoResume", .type = FIELD_OBJECT },
        { "volumeMounts", .type = FIELD_OBJECTS },
        { 0 },
    };
    int status = fields_check(body, fields, error);
    if (status < 0)
        return status;
    if (fields_is_on(body, "autoPause") || fields_is_on(json_object_get(body, "autoResume"), "enabled"))
        return fail(error, CORDON_ERROR_INVALID, "autoPause and autoResume: Cordon cannot pause a sandbox");
    /* "secure": false changes nothing. The answer has a pass all the same, which clients then send. */
    return 0;
}

static const char *seconds_text(unsigned seconds, char out[QUANTITY_TEXT_SIZE])
{
    text_print(out, QUANTITY_TEXT_SIZE, "%us", seconds);
    return out;
}

static int apply_options(cordon_policy *policy, const json_t *body, cordon_error *error)
{
    char ttl[QUANTITY_TEXT_SIZE];
    json_t *network = json_object_get(body, "network");
    AUTO_JSON json_t *options =
        json_pack("{sO* ss*}", "env", json_object_get(body, "envVars"), "ttl",
                  json_object_get(body, "timeout") ? seconds_text(fields_count(body, "timeout"), ttl) : NULL);
    int status = options ? tenant_tighten(policy, options, error) : fail_memory(error);
    if (status == 0)
        status = tenant_default_home(policy, E2B_HOME, error);
    return status == 0 && network ? apply_network(policy, network, error) : status;
}

static json_t *with_pass(const struct request *request, json_t *description)
{
    char pass[TENANT_PASS_SIZE];
    tenant_make_pass(&request->tenant, cordon_sandbox_id(request->sandbox), pass);
    json_object_set_new(description, "envdAccessToken", json_string(pass));
    traffic_describe(request, description);
    return description;
}

static int reply_connection(struct request *request, unsigned status, const char *profile)
{
    return reply_json(
        request, status,
        with_pass(request, json_pack("{ss ss ss ss}", "sandboxID", cordon_sandbox_id(request->sandbox), "templateID",
                                     profile ? profile : "", "clientID", "cordon", "envdVersion", ENVD_VERSION)));
}

static int create(struct request *request, bool is_v2)
{
    json_t *body = request->body;
    if (check_create(body, &request->error) < 0)
        return request_failed(request);
    AUTO_POLICY cordon_policy *policy =
        tenant_policy(&request->tenant, json_member_text(body, "templateID"), &request->error);
    AUTO_JSON json_t *metadata = json_object();
    json_object_update(metadata, json_object_get(body, "metadata"));
    if (!policy || attachments_note(request, metadata) < 0 || attachments_apply(request, policy, metadata) < 0 ||
        apply_options(policy, body, &request->error) < 0 ||
        apply_internet_access(policy, body, is_v2, &request->error) < 0 || traffic_note(request, metadata) < 0 ||
        provision_sandbox(request, policy, metadata) < 0)
        return request_failed(request);
    return reply_connection(request, MHD_HTTP_CREATED, tenant_profile_id(policy));
}

int e2b_create(struct request *request)
{
    return create(request, false);
}

int e2b_create_v2(struct request *request)
{
    return create(request, true);
}

/* E2B has no records of the past. */
static int require_running(struct request *request)
{
    const char *state = json_member_text(request->record, "state");
    if (text_equal(state, "ready") || text_equal(state, "active"))
        return 0;
    return fail(&request->error, CORDON_ERROR_GONE, "sandbox %s is not running", cordon_sandbox_id(request->sandbox));
}

int e2b_get(struct request *request)
{
    int status = require_running(request);
    return status < 0 ? status : reply_json(request, MHD_HTTP_OK, with_pass(request, e2b_describe(request->record)));
}

static bool lasts(const json_t *record, unsigned seconds)
{
    char wanted[TIMESTAMP_SIZE];
    const char *expiry = json_member_text(record, "expires_at");
    timestamp_format(clock_wall_ms() + (int64_t)seconds * 1000, wanted);
    return expiry && strcmp(expiry, wanted) >= 0;
}

int e2b_connect(struct request *request)
{
    static const struct field fields[] = { { "timeout", .type = FIELD_COUNT }, { 0 } };
    char ttl[QUANTITY_TEXT_SIZE];
    if (fields_check(request->body, fields, &request->error) < 0 || require_running(request) < 0)
        return request_failed(request);
    unsigned seconds =
        json_object_get(request->body, "timeout") ? fields_count(request->body, "timeout") : CONNECT_DEFAULT_SECONDS;
    if (seconds && !lasts(request->record, seconds) &&
        cordon_sandbox_extend(request->sandbox, seconds_text(seconds, ttl), &request->error) < 0)
        return request_failed(request);
    return reply_connection(request, MHD_HTTP_OK, json_member_text(request->record, "profile"));
}

int e2b_set_timeout(struct request *request)
{
    static const struct field fields[] = { { "timeout", FIELD_COUNT, true }, { 0 } };
    char ttl[QUANTITY_TEXT_SIZE];
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    unsigned seconds = fields_count(request->body, "timeout");
    return reply_done(request, cordon_sandbox_extend(request->sandbox, seconds ? seconds_text(seconds, ttl) : "1ms",
                                                     &request->error));
}

int e2b_kill(struct request *request)
{
    int status = require_running(request);
    return reply_done(request, status < 0 ? status : cordon_sandbox_destroy(request->sandbox, &request->error));
}

int envd_health(struct request *request)
{
    request->record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    return reply_done(request, request->record ? require_running(request) : request_failed(request));
}
