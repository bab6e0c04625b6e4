/* Forks, in both APIs. Each is made as any sandbox from a snapshot is, so the same limits and quota hold. */
#include "api/snapshots.h"
#include "apps/common/handles.h"
#include "apps/server/builder/template_launch.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/e2b/e2b_sandboxes.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/sandboxes/provision.h"
#include "apps/server/sandboxes/redact.h"
#include "apps/server/storage/attachments.h"
#include "apps/server/storage/snapshots.h"
#include "base/units.h"

enum { MAX_FORKS = 100 };

/* The parent as it was at one moment. */
struct source {
    int hold; /* the snapshot lasts until this is closed */
    json_t *snapshot, *metadata;
};

static void source_free(struct source *source)
{
    close_fd(&source->hold);
    json_decref(source->snapshot);
    json_decref(source->metadata);
}

/* A sandbox keeps the layers of its last fork to build on, with files that it has removed or replaced since. An
 * ordinary snapshot takes their place, and frees them when it is removed. */
static void drop_kept_layers(struct request *request)
{
    AUTO_JSON json_t *report = request_parse(request, cordon_sandbox_snapshot(request->sandbox, NULL, &request->error));
    if (report)
        cordon_snapshot_remove(json_member_text(report, "id"), NULL);
    request_forget_failure(request);
}

/* No list has this snapshot, but its layers stay on the disk while a fork lives: a chain of forks would pile them up.
 */
static int take_within_storage(struct request *request, struct source *source)
{
    char size[QUANTITY_TEXT_SIZE];
    for (int tries = 0; tries < 2; tries++) {
        char *report = NULL;
        if ((source->hold = snapshots_take_passing(request->sandbox, &report, &request->error)) < 0)
            return source->hold;
        if (!(source->snapshot = request_parse(request, report)))
            return request_failed(request);
        if ((uint64_t)json_integer_value(json_object_get(source->snapshot, "size_bytes")) <=
            request->tenant.storage_bytes)
            return 0;
        close_fd(&source->hold);
        json_decref(take_pointer(&source->snapshot));
        drop_kept_layers(request);
    }
    return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
                  "a fork would be larger than the storage of token '%s', %s: remove files, or end earlier forks",
                  request->tenant.name, format_size(request->tenant.storage_bytes, size));
}

static int source_take(struct request *request, struct source *source)
{
    if (attachments_check_owner(request, request->record) < 0)
        return request_failed(request);
    source->metadata = json_object();
    json_object_update(source->metadata, json_object_get(request->record, "metadata"));
    json_object_update(source->metadata, json_object_get(request->body, "metadata"));
    return source->metadata ? take_within_storage(request, source) : fail_memory(&request->error);
}

/* The request is the fork's from then on. `options` may be NULL. */
static int make_fork(struct request *request, const struct source *source, const json_t *options)
{
    cordon_sandbox_free(take_pointer(&request->sandbox));
    json_decref(take_pointer(&request->record));
    AUTO_POLICY cordon_policy *policy = snapshots_policy(request, json_member_text(source->snapshot, "id"));
    if (!policy || (options && tenant_tighten(policy, options, &request->error) < 0) ||
        attachments_apply(request, policy, source->metadata) < 0 ||
        provision_sandbox(request, policy, source->metadata) < 0 ||
        template_launch_start(request, source->snapshot, source->metadata) < 0)
        return request_failed(request);
    request->record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    return request->record ? 0 : request_failed(request);
}

int v1_fork(struct request *request)
{
    static const struct field fields[] = { { "options", .type = FIELD_OBJECT },
                                           { "metadata", .type = FIELD_TEXT_MAP },
                                           { 0 } };
    AUTO(source_free) struct source source = { .hold = -1 };
    if (fields_check(request->body, fields, &request->error) < 0 || source_take(request, &source) < 0 ||
        make_fork(request, &source, json_object_get(request->body, "options")) < 0)
        return request_failed(request);
    return reply_json(request, MHD_HTTP_CREATED, redact_record(take_pointer(&request->record)));
}

static json_t *fork_outcome(struct request *request, const struct source *source, const json_t *options)
{
    if (make_fork(request, source, options) == 0)
        return json_pack("{so}", "sandbox", e2b_describe_connection(request, e2b_template_of(request->record)));
    json_t *failure = json_pack("{so}", "error", reply_describe_failure(request));
    request_forget_failure(request);
    return failure;
}

int e2b_fork(struct request *request)
{
    static const struct field fields[] = { { "timeout", .type = FIELD_COUNT },
                                           { "count", .type = FIELD_COUNT },
                                           { 0 } };
    AUTO(source_free) struct source source = { .hold = -1 };
    json_t *body = request->body;
    if (fields_check(body, fields, &request->error) < 0)
        return request_failed(request);
    unsigned count = json_object_get(body, "count") ? fields_count(body, "count") : 1;
    unsigned seconds = fields_count(body, "timeout");
    if (count < 1 || count > MAX_FORKS)
        return fail(&request->error, CORDON_ERROR_INVALID, "'count' must be from 1 to %d", MAX_FORKS);
    AUTO_JSON json_t *options = json_pack("{so*}", "ttl", seconds ? json_sprintf("%us", seconds) : NULL);
    AUTO_JSON json_t *outcomes = json_array();
    int status = source_take(request, &source);
    for (unsigned i = 0; status == 0 && i < count; i++)
        if (json_array_append_new(outcomes, fork_outcome(request, &source, options)) < 0)
            status = fail_memory(&request->error);
    return status < 0 ? status : reply_json(request, MHD_HTTP_CREATED, take_pointer(&outcomes));
}
