#include "apps/server/builder/template_builder.h"

#include "api/long_lived.h"
#include "apps/common/handles.h"
#include "apps/server/builder/template_base.h"
#include "apps/server/builder/template_launch.h"
#include "apps/server/builder/template_ready.h"
#include "apps/server/builder/template_steps.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/sandboxes/provision.h"
#include "apps/server/storage/snapshots.h"
#include "apps/server/templates/retention.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/thread.h"

#include <sodium.h>
#include <string.h>

enum { MAX_TIME_MS = 3600 * 1000, STACK_BYTES = 1 << 20, KEY_BYTES = 32 };

struct builder {
    struct request request; /* with no connection */
    struct settings server;
    char name[TEMPLATE_NAME_SIZE];
    json_t *build; /* a copy, into which the outcome goes */
    json_t *base, *old_layers, *layers;
    json_t *settings;
    json_t *snapshot; /* the id of the one that has the sandbox's files as they are; NULL if it is the base */
    size_t steps_done;
    char key[2 * KEY_BYTES + 1]; /* of all that led up to here */
    struct build_log log;
    struct shell shell;
    int tie;
    char max_time[QUANTITY_TEXT_SIZE];
};

static void builder_free(struct builder *builder)
{
    json_t *values[] = { builder->build,    builder->base,     builder->old_layers,   builder->layers,
                         builder->settings, builder->snapshot, builder->request.body, builder->request.record };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        json_decref(values[i]);
    template_shell_free(&builder->shell);
    build_log_close(&builder->log);
    tenant_free(&builder->request.tenant);
    free(builder);
}

static json_t *step_at(const struct builder *builder, size_t index)
{
    return json_array_get(json_object_get(builder->request.body, "steps"), index);
}

/* Takes `value`. */
static int hash(struct builder *builder, json_t *value, char key[2 * KEY_BYTES + 1])
{
    unsigned char bytes[KEY_BYTES];
    AUTO_FREE char *text = json_finish(value, &builder->request.error);
    if (!text)
        return request_failed(&builder->request);
    crypto_generichash(bytes, sizeof(bytes), (const unsigned char *)text, strlen(text), NULL, 0);
    text_hex(bytes, sizeof(bytes), key);
    return 0;
}

static int hash_next_step(struct builder *builder, char key[2 * KEY_BYTES + 1])
{
    const json_t *step = step_at(builder, builder->steps_done);
    return hash(builder,
                json_pack("[s O O O?]", builder->key, json_object_get(step, "type"), json_object_get(step, "args"),
                          json_object_get(step, "filesHash")),
                key);
}

static void announce_next_step(struct builder *builder, const char *remark)
{
    AUTO(buffer_free) struct buffer words = { 0 };
    const json_t *step = step_at(builder, builder->steps_done);
    const json_t *arguments = json_object_get(step, "args");
    const char *type = json_member_text(step, "type");
    /* A variable's value may be a secret. */
    for (size_t i = 0; i < json_array_size(arguments); i += strcasecmp(type, "ENV") == 0 ? 2 : 1)
        if (json_string_length(json_array_get(arguments, i)))
            buffer_add_format(&words, " %s", json_string_value(json_array_get(arguments, i)));
    text_print(builder->log.step, sizeof(builder->log.step), "%zu", builder->steps_done + 1);
    build_log_add(&builder->log, "info", "%s[%zu/%zu] %s%s", remark, builder->steps_done + 1,
                  json_array_size(json_object_get(builder->request.body, "steps")), type, words.size ? words.data : "");
}

static int adopt(struct builder *builder, const json_t *settings, json_t *snapshot)
{
    json_decref(builder->settings);
    json_decref(builder->snapshot);
    builder->snapshot = json_incref(snapshot);
    builder->shell.settings = builder->settings = json_deep_copy(settings);
    return builder->settings ? 0 : fail_memory(&builder->request.error);
}

static bool is_usable(const json_t *layer)
{
    const char *id = json_member_text(layer, "snapshot");
    AUTO_FREE char *report = id ? cordon_snapshot_inspect(id, NULL) : NULL;
    return layer && (!id || report);
}

static int skip_cached_steps(struct builder *builder)
{
    char key[sizeof(builder->key)];
    if (fields_is_on(builder->request.body, "force"))
        return 0;
    for (const json_t *step; (step = step_at(builder, builder->steps_done)) && !fields_is_on(step, "force");) {
        int status = hash_next_step(builder, key);
        json_t *layer = status < 0 ? NULL : json_object_get(builder->old_layers, key);
        if (!is_usable(layer))
            return status;
        if (json_object_set(builder->layers, key, layer) < 0 ||
            adopt(builder, json_object_get(layer, "settings"), json_object_get(layer, "snapshot")) < 0)
            return fail_memory(&builder->request.error);
        announce_next_step(builder, "CACHED ");
        memcpy(builder->key, key, sizeof(key));
        builder->steps_done++;
    }
    return 0;
}

static cordon_policy *make_policy(struct builder *builder)
{
    struct request *request = &builder->request;
    const json_t *snapshot = builder->snapshot ? builder->snapshot : json_object_get(builder->base, "snapshot");
    unsigned memory_mb = fields_count(builder->build, "memory_mb");
    AUTO_POLICY cordon_policy *policy =
        snapshot ? snapshots_policy(request, json_string_value(snapshot))
                 : tenant_policy(&request->tenant, json_member_text(builder->base, "profile"), &request->error);
    AUTO_JSON json_t *limits = json_pack("{sO* so*}", "cpus", json_object_get(builder->build, "cpus"), "memory",
                                         memory_mb ? json_sprintf("%uM", memory_mb) : NULL);
    if (!policy || tenant_default_home(policy, E2B_HOME, &request->error) < 0 ||
        (limits ? tenant_tighten(policy, limits, &request->error) : fail_memory(&request->error)) < 0)
        return NULL;
    return take_pointer(&policy);
}

static int note_limits(struct builder *builder)
{
    struct request *request = &builder->request;
    request->record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    if (!request->record)
        return request_failed(request);
    AUTO_JSON json_t *sandbox = e2b_describe(request->record);
    unsigned disk_mb = fields_count(sandbox, "diskSizeMB");
    if (disk_mb && disk_mb < fields_count(builder->build, "disk_mb"))
        return fail(&request->error, CORDON_ERROR_REFUSED, "minFreeDiskMb is over the profile's `disk` of %u MiB",
                    disk_mb);
    json_t *limits = json_pack("{sO sO si}", "cpus", json_object_get(sandbox, "cpuCount"), "memory_mb",
                               json_object_get(sandbox, "memoryMB"), "disk_mb", disk_mb);
    return json_object_update_new(builder->build, limits) < 0 ? fail_memory(&request->error) : 0;
}

/* Before the sandbox is made, since a profile's maximum counts from then. */
static void start_clock(struct builder *builder, const cordon_policy *policy)
{
    uint64_t allowed_ms = tenant_max_ttl_ms(policy);
    uint64_t limit_ms = allowed_ms && allowed_ms < MAX_TIME_MS ? allowed_ms : MAX_TIME_MS;
    builder->shell.deadline_ms = clock_now_ms() + limit_ms;
    format_duration(limit_ms, builder->max_time);
}

static int create_sandbox(struct builder *builder)
{
    struct request *request = &builder->request;
    text_print(builder->log.step, sizeof(builder->log.step), "base");
    AUTO_POLICY cordon_policy *policy = make_policy(builder);
    AUTO_JSON json_t *metadata = json_pack("{ss}", E2B_TEMPLATE_KEY, builder->name);
    if (!policy)
        return request_failed(request);
    start_clock(builder, policy);
    if (provision_sandbox(request, policy, metadata) < 0 ||
        (builder->tie = long_lived_tie_to_caller(request->sandbox, &request->error)) < 0 ||
        cordon_sandbox_extend(request->sandbox, builder->max_time, &request->error) < 0)
        return request_failed(request);
    return note_limits(builder);
}

static int begin(struct builder *builder)
{
    struct request *request = &builder->request;
    if (!(builder->base = template_base_find(request, request->body)))
        return request_failed(request);
    const char *profile = json_member_text(builder->base, "profile");
    build_log_add(&builder->log, "info", "FROM %s %s", profile ? "the profile" : "the snapshot",
                  profile ? profile : json_member_text(builder->base, "snapshot"));
    json_t *origin = json_pack("[O O? O?]", builder->base, json_object_get(builder->build, "cpus"),
                               json_object_get(builder->build, "memory_mb"));
    if (hash(builder, origin, builder->key) < 0 ||
        adopt(builder, json_object_get(builder->base, "settings"), NULL) < 0 || skip_cached_steps(builder) < 0)
        return request_failed(request);
    return create_sandbox(builder);
}

static int take_snapshot(struct builder *builder)
{
    char name[RETENTION_SNAPSHOT_NAME_SIZE];
    if (retention_name_snapshot(builder->name, name, &builder->request.error) < 0)
        return request_failed(&builder->request);
    AUTO_JSON json_t *report = snapshots_take(&builder->request, name);
    if (!report)
        return request_failed(&builder->request);
    json_decref(builder->snapshot);
    builder->snapshot = json_incref(json_object_get(report, "id"));
    return 0;
}

static int run_next_step(struct builder *builder)
{
    announce_next_step(builder, "");
    int has_changed = template_steps_run(&builder->shell, builder->settings, step_at(builder, builder->steps_done));
    if (has_changed < 0 || (has_changed && take_snapshot(builder) < 0) || hash_next_step(builder, builder->key) < 0)
        return request_failed(&builder->request);
    builder->steps_done++;
    json_t *layer = json_pack("{sO* so}", "snapshot", builder->snapshot, "settings", json_deep_copy(builder->settings));
    return json_object_set_new(builder->layers, builder->key, layer) < 0 ? fail_memory(&builder->request.error) : 0;
}

/* A variable that no sandbox can be given must fail the build, and not each use of it. */
static int check_launch(struct builder *builder)
{
    AUTO_JSON json_t *origin = json_pack("{sO sO}", "snapshot", builder->snapshot, "settings", builder->settings);
    if (!origin)
        return fail_memory(&builder->request.error);
    AUTO_POLICY cordon_policy *policy = template_launch_policy(&builder->request, origin);
    return policy ? 0 : request_failed(&builder->request);
}

static int finalize(struct builder *builder)
{
    const json_t *recipe = builder->request.body;
    text_print(builder->log.step, sizeof(builder->log.step), "finalize");
    if ((!builder->snapshot && take_snapshot(builder) < 0) || check_launch(builder) < 0 ||
        template_ready_forget(builder->settings, &builder->request.error) < 0)
        return request_failed(&builder->request);
    /* A base's ready command goes with its start command. */
    if (json_object_get(recipe, "startCmd"))
        json_object_del(builder->settings, "ready");
    if (json_object_update_new(builder->settings, json_pack("{sO* sO*}", "start", json_object_get(recipe, "startCmd"),
                                                            "ready", json_object_get(recipe, "readyCmd"))) < 0)
        return fail_memory(&builder->request.error);
    if (template_launch_check_commands(builder->settings, &builder->request.error) < 0)
        return request_failed(&builder->request);
    if (json_object_get(builder->settings, "start") || json_object_get(builder->settings, "ready"))
        build_log_add(&builder->log, "info", "Trying the start and ready commands");
    int status = template_shell_start(&builder->shell);
    return status < 0 ? status : template_ready_note(&builder->shell, builder->settings);
}

static int record_success(struct builder *builder, json_t *document, json_t *build)
{
    cordon_error *error = &builder->request.error;
    AUTO_JSON json_t *tags = json_deep_copy(json_object_get(document, "tags"));
    int status = template_assign_tags(document, json_object_get(build, "tags"), json_member_text(build, "id"), error);
    if (status < 0) {
        json_object_set(document, "tags", tags);
        return status;
    }
    if (json_object_update(build, builder->build) < 0 || json_object_set(build, "snapshot", builder->snapshot) < 0 ||
        json_object_set(build, "settings", builder->settings) < 0)
        return fail_memory(error);
    return template_set_status(build, "ready", error);
}

/* `failure` is NULL after a success. */
static int record_outcome(struct builder *builder, const cordon_error *failure)
{
    AUTO_TEMPLATE struct template template = { 0 };
    cordon_error *error = &builder->request.error;
    int status = template_open(&template, &builder->request.tenant, builder->name, error);
    if (status < 0 && status != -CORDON_ERROR_NOT_FOUND)
        return status;
    json_t *build = template_build(template.document, json_member_text(builder->build, "id"));
    if (build && failure) {
        build_log_add(&builder->log, "error", "%s", failure->message);
        status = template_fail_build(build, failure->message, builder->log.step, error);
    } else if (build) {
        status = record_success(builder, template.document, build);
    }
    if (build && status < 0)
        return status;
    if (build && json_object_size(builder->layers))
        json_object_set(template.document, "layers", builder->layers);
    return retention_save(&template, error);
}

static void *run(void *argument)
{
    struct builder *builder = argument;
    struct request *request = &builder->request;
    int status = begin(builder);
    while (status >= 0 && step_at(builder, builder->steps_done))
        status = run_next_step(builder);
    if (status >= 0)
        status = finalize(builder);
    if (status < 0 && clock_now_ms() >= builder->shell.deadline_ms)
        error_set(&request->error, CORDON_ERROR_TIMEOUT, "the build passed its limit of %s", builder->max_time);
    if (request->sandbox)
        cordon_sandbox_destroy(request->sandbox, NULL);
    cordon_sandbox_free(request->sandbox);
    close_fd(&builder->tie);
    cordon_error failure = request->error;
    if (record_outcome(builder, status < 0 ? &failure : NULL) < 0) {
        /* Perhaps there is room for less. */
        failure = request->error;
        json_object_clear(builder->layers);
        record_outcome(builder, &failure);
    }
    builder_free(builder);
    return NULL;
}

static int prepare(struct builder *builder, struct template *template, json_t *build, cordon_error *error)
{
    builder->request.settings = &builder->server;
    builder->shell = (struct shell){ &builder->request, .log = &builder->log, UINT64_MAX };
    text_print(builder->name, sizeof(builder->name), "%s", template->name);
    text_print(builder->log.step, sizeof(builder->log.step), "base");
    builder->old_layers = json_deep_copy(json_object_get(template->document, "layers"));
    if (!(builder->layers = json_object()) || !(builder->build = json_deep_copy(build)))
        return fail_memory(error);
    int status = build_log_create(&builder->log, template->folder, json_member_text(build, "id"), error);
    if (status == 0)
        status = template_set_status(build, "building", error);
    return status < 0 ? status : template_save(template, error);
}

int template_builder_start(struct request *request, struct template *template, json_t *build)
{
    pthread_t thread;
    struct builder *builder = malloc(sizeof(*builder));
    if (!builder)
        return fail_memory(&request->error);
    *builder = (struct builder){ .server.capacity = request->settings->capacity, .log.fd = -1, .tie = -1 };
    int status = prepare(builder, template, build, &request->error);
    template_close(template);
    if (status == 0) {
        builder->request.body = take_pointer(&request->body);
        builder->request.tenant = request->tenant;
        request->tenant = (struct tenant){ 0 };
        status = thread_start(&thread, STACK_BYTES, run, builder, &request->error);
    }
    if (status == 0)
        pthread_detach(thread);
    else
        builder_free(builder);
    return status;
}
