#include "apps/server/e2b/e2b_lifecycle.h"

#include "api/tenant_sandbox.h"
#include "apps/common/report.h"
#include "apps/server/builder/template_launch.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "base/units.h"
#include "os/clock.h"

#include <string.h>

#define AUTO_RESUME_KEY "cordon.autoResume"
#define FILES_ONLY_KEY "cordon.autoPauseFilesOnly"

enum { RESUMED_SECONDS = 300 };

static const char *seconds_text(unsigned seconds, char out[QUANTITY_TEXT_SIZE])
{
    text_print(out, QUANTITY_TEXT_SIZE, "%us", seconds);
    return out;
}

static int note(json_t *metadata, const char *key, bool is_on)
{
    json_object_del(metadata, key);
    return is_on ? json_object_set_new(metadata, key, json_string("true")) : 0;
}

static bool is_noted(const json_t *record, const char *key)
{
    return json_object_get(json_object_get(record, "metadata"), key) != NULL;
}

int e2b_lifecycle_apply(cordon_policy *policy, const json_t *body, json_t *metadata, cordon_error *error)
{
    static const struct field fields[] = { { "enabled", FIELD_SWITCH, true }, { 0 } };
    char ttl[QUANTITY_TEXT_SIZE];
    json_t *auto_resume = json_object_get(body, "autoResume");
    int status = auto_resume ? fields_check(auto_resume, fields, error) : 0;
    if (status < 0)
        return status;
    bool resumes = fields_is_on(auto_resume, "enabled");
    bool files_only = json_is_false(json_object_get(body, "autoPauseMemory"));
    if (resumes && files_only)
        return fail(error, CORDON_ERROR_INVALID, "autoResume needs the processes that autoPauseMemory: false gives up");
    AUTO_JSON json_t *options =
        json_pack("{sO* ss*}", "auto_pause", json_object_get(body, "autoPause"), "ttl",
                  json_object_get(body, "timeout") ? seconds_text(fields_count(body, "timeout"), ttl) : NULL);
    if (!options || note(metadata, AUTO_RESUME_KEY, resumes) < 0 || note(metadata, FILES_ONLY_KEY, files_only) < 0)
        return fail_memory(error);
    return tenant_tighten(policy, options, error);
}

void e2b_lifecycle_describe(const json_t *record, json_t *description)
{
    json_object_set_new(description, "lifecycle",
                        json_pack("{ss sb}", "onTimeout", fields_is_on(record, "auto_pause") ? "pause" : "kill",
                                  "autoResume", is_noted(record, AUTO_RESUME_KEY)));
}

static bool is_paused(const json_t *record)
{
    return text_equal(e2b_state(record), "paused");
}

int e2b_lifecycle_require_live(struct request *request)
{
    if (e2b_state(request->record))
        return 0;
    return fail(&request->error, CORDON_ERROR_GONE, "sandbox %s is not running", cordon_sandbox_id(request->sandbox));
}

static bool lasts(const json_t *record, unsigned seconds)
{
    char wanted[TIMESTAMP_SIZE];
    const char *expiry = json_member_text(record, "expires_at");
    if (is_paused(record))
        return json_integer_value(json_object_get(record, "ttl_left_ms")) >= (json_int_t)seconds * 1000;
    timestamp_format(clock_wall_ms() + (int64_t)seconds * 1000, wanted);
    return expiry && strcmp(expiry, wanted) >= 0;
}

static int make_last(cordon_sandbox *sandbox, const json_t *record, unsigned seconds, cordon_error *error)
{
    char ttl[QUANTITY_TEXT_SIZE];
    return !seconds || lasts(record, seconds) ? 0 : cordon_sandbox_extend(sandbox, seconds_text(seconds, ttl), error);
}

static int restart(struct request *request)
{
    if (tenant_sandbox_restart(request->sandbox, &request->error) < 0)
        return request_failed(request);
    return template_launch_restart(request, json_object_get(request->record, "metadata"));
}

/* The time is given first, since a sandbox may have been paused with a moment left. */
int e2b_lifecycle_connect(struct request *request)
{
    static const struct field fields[] = { { "timeout", .type = FIELD_COUNT },
                                           { "memory", .type = FIELD_SWITCH },
                                           { 0 } };
    const json_t *record = request->record;
    cordon_error *error = &request->error;
    if (fields_check(request->body, fields, error) < 0 || e2b_lifecycle_require_live(request) < 0)
        return request_failed(request);
    unsigned seconds =
        json_object_get(request->body, "timeout") ? fields_count(request->body, "timeout") : RESUMED_SECONDS;
    bool restarts = json_is_false(json_object_get(request->body, "memory")) ||
                    (fields_is_on(record, "auto_paused") && is_noted(record, FILES_ONLY_KEY));
    /* It may have paused by itself since its record was read. */
    if (make_last(request->sandbox, record, seconds, error) < 0 ||
        ((is_paused(record) || fields_is_on(record, "auto_pause")) &&
         cordon_sandbox_resume(request->sandbox, error) < 0) ||
        (is_paused(record) && restarts && restart(request) < 0))
        return request_failed(request);
    return is_paused(record);
}

int e2b_lifecycle_wake(cordon_sandbox *sandbox, cordon_error *error)
{
    if (tenant_sandbox_check_running(sandbox, error) == 0)
        return 0;
    AUTO_JSON json_t *record = report_parse(cordon_sandbox_inspect(sandbox, error), error);
    if (!record)
        return -(int)error->code;
    if (is_paused(record) && !is_noted(record, AUTO_RESUME_KEY))
        return fail(error, CORDON_ERROR_GONE, "sandbox %s is paused: connect to it, which resumes it",
                    cordon_sandbox_id(sandbox));
    (void)make_last(sandbox, record, RESUMED_SECONDS, NULL); /* its profile may allow less */
    *error = (cordon_error){ 0 };
    return is_paused(record) ? cordon_sandbox_resume(sandbox, error) : 0;
}

int e2b_pause(struct request *request)
{
    static const struct field fields[] = { { "memory", .type = FIELD_SWITCH }, { 0 } };
    cordon_error *error = &request->error;
    if (fields_check(request->body, fields, error) < 0 || e2b_lifecycle_require_live(request) < 0)
        return request_failed(request);
    if (is_paused(request->record))
        return fail(error, CORDON_ERROR_CONFLICT, "sandbox %s is paused already", cordon_sandbox_id(request->sandbox));
    if (json_is_false(json_object_get(request->body, "memory")) && restart(request) < 0)
        return request_failed(request);
    return reply_done(request, cordon_sandbox_pause(request->sandbox, error));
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

/* Asking does not wake it. */
int envd_health(struct request *request)
{
    request->record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    if (!request->record || e2b_lifecycle_require_live(request) < 0)
        return request_failed(request);
    if (is_paused(request->record))
        return fail(&request->error, CORDON_ERROR_GONE, "sandbox %s is paused", cordon_sandbox_id(request->sandbox));
    return reply_done(request, 0);
}
