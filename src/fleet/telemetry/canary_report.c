/* The canary, on the caller's side: getting Cordon to the host and away again, and the report. */
#include "base/scope.h"
#include "base/text.h"
#include "build_config.h"
#include "fleet/canary/canary.h"
#include "fleet/canary/checks.h"
#include "fleet/query/host_query.h"
#include "fleet/ssh/deploy.h"
#include "fleet/telemetry/telemetry.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "policy/config.h"
#include "policy/policy.h"
#include "store/state_folder.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define REPORTS_FOLDER "canary"

enum { CANARY_KEEP_REPORTS = 200 };

static const struct {
    const char *name, *group, *member;
} measures[] = {
    { "load_1m", "load", "last_1m" },
    { "memory_available_bytes", "memory", "available_bytes" },
    { "disk_available_bytes", "disk", "available_bytes" },
    { "containers", "counts", "containers" },
    { "sandboxes", "counts", "sandboxes" },
    { "orphans", "counts", "orphans" },
};

static json_t *difference(const json_t *before, const json_t *after)
{
    if (json_is_integer(before) && json_is_integer(after))
        return json_integer(json_integer_value(after) - json_integer_value(before));
    if (json_is_number(before) && json_is_number(after))
        return json_real(round((json_number_value(after) - json_number_value(before)) * 100) / 100);
    return json_null();
}

static json_t *deltas(const json_t *before, const json_t *after)
{
    json_t *changes = json_object();
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        json_object_set_new(changes, measures[i].name,
                            difference(json_object_get(json_object_get(before, measures[i].group), measures[i].member),
                                       json_object_get(json_object_get(after, measures[i].group), measures[i].member)));
    return changes;
}

/* Adds the host's checks to `checks`, and returns its reply or NULL. */
static json_t *run_checks(const struct host *host, const json_t *request, json_t *checks)
{
    struct listed_host entry = { .host = host };
    struct host_list list = { &entry, 1 };
    AUTO_HOST_QUERY query = { .hosts = &list, .request = request, .work_ms = CANARY_WITHIN_MS };
    host_query_await(&query, 0);
    json_t *reply = entry.reply;
    json_t *made = json_object_get(reply, "checks");
    if (!reply)
        canary_note(checks, "answer", "failed", "%s", entry.error.message);
    else if (!json_array_size(made))
        canary_note(checks, "answer", "failed", "the host made no check");
    json_array_extend(checks, made);
    return reply;
}

static json_t *deploy_and_check(const struct host *host, const json_t *request, json_t *checks)
{
    struct deployment deployment;
    cordon_error error;
    if (ssh_deploy(host, &deployment, &error) < 0) {
        canary_note(checks, "deploy", "failed", "%s", error.message);
        return NULL;
    }
    canary_note(checks, "deploy", "passed", "Cordon %s was copied to the host", CORDON_VERSION);
    json_t *reply = run_checks(&deployment.host, request, checks);
    if (ssh_undeploy(&deployment, &error) < 0)
        canary_note(checks, "undeploy", "failed", "%s", error.message);
    else
        canary_note(checks, "undeploy", "passed", "the copy of Cordon was removed");
    return reply;
}

static bool all_passed(const json_t *checks)
{
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const char *status = json_member_text(json_array_get(checks, i), "status");
        if (!text_equal(status, "passed") && !text_equal(status, "skipped"))
            return false;
    }
    return json_array_size(checks) > 0;
}

static json_t *run_on(const struct listed_host *chosen, const json_t *options)
{
    AUTO_JSON json_t *request = json_pack("{ss sO}", "ask", "canary", "options", options);
    AUTO_JSON json_t *checks = json_array();
    int64_t started_at_ms = clock_wall_ms();
    uint64_t started_ms = clock_now_ms();
    if (!request || !checks)
        return NULL;
    AUTO_JSON json_t *reply =
        chosen->host ? deploy_and_check(chosen->host, request, checks) : run_checks(NULL, request, checks);
    json_t *before = json_object_get(reply, "before");
    json_t *after = json_object_get(reply, "after");
    return json_pack("{si so ss sb so sI sO? sO? sO? sO sO? sO? so sn}", "schema_version", SCHEMA_VERSION, "host",
                     json_text(chosen->name), "profile", CANARY_PROFILE, "passed", all_passed(checks), "started_at",
                     json_timestamp(started_at_ms), "wall_ms", (json_int_t)(clock_now_ms() - started_ms), "sandbox",
                     json_object_get(reply, "sandbox"), "tier", json_object_get(reply, "tier"), "provider",
                     json_object_get(reply, "provider"), "checks", checks, "before", before, "after", after, "deltas",
                     deltas(before, after), "saved_as");
}

json_t *telemetry_canary(const char *name, const json_t *options, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    AUTO(host_list_free) struct host_list named = { 0 };
    AUTO_POLICY cordon_policy *well_formed = canary_policy(options, error);
    if (!well_formed || config_load(&config, error) < 0 || host_list_add_named(&named, &config.hosts, name, error) < 0)
        return NULL;
    if (named.count > 1) {
        error_set(error, CORDON_ERROR_INVALID, "%zu hosts have the label '%s': name one, such as %s", named.count, name,
                  named.items[0].name);
        return NULL;
    }
    if (named.items[0].host && !host_table_find(&config.hosts, named.items[0].name, error))
        return NULL;
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return run_on(&named.items[0], options);
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

static void prune(int folder)
{
    AUTO(strings_free) struct strings names = { 0 };
    AUTO_CLOSEDIR DIR *listing = listing_open(folder, ".");
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (entry->d_name[0] == '2' && text_ends_with(entry->d_name, ".json"))
            strings_add(&names, entry->d_name);
    if (names.count > CANARY_KEEP_REPORTS)
        qsort(names.items, names.count, sizeof(*names.items), newest_first);
    for (size_t i = CANARY_KEEP_REPORTS; i < names.count; i++)
        unlinkat(folder, names.items[i], 0);
}

static int write_report(int state, const char *name, const json_t *report, cordon_error *error)
{
    AUTO_FREE char *text = json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    AUTO_FREE char *line = text ? text_format("%s\n", text) : NULL;
    if (!line)
        return fail_memory(error);
    AUTO_CLOSE int folder =
        mkdirat(state, REPORTS_FOLDER, 0700) < 0 && errno != EEXIST ? -1 : open_folder(state, REPORTS_FOLDER);
    if (folder < 0 || file_replace(folder, name, line, strlen(line), 0600) < 0)
        return state_folder_fail(error, "save the canary's report");
    prune(folder);
    return 0;
}

int canary_report_save(json_t *report, cordon_error *error)
{
    char state_path[PATH_MAX];
    char name[NAME_MAX + 1];
    AUTO_CLOSE int state = state_folder_open(error);
    int status = state < 0 ? state : place_state(state_path, error);
    if (status < 0)
        return status;
    text_print(name, sizeof(name), "%s-%s.json", json_member_text(report, "started_at"),
               json_member_text(report, "host"));
    for (char *colon = name; (colon = strchr(colon, ':'));) /* scp and tar would take it for a host's */
        *colon = '-';
    AUTO_FREE char *path = text_format("%s/" REPORTS_FOLDER "/%s", state_path, name);
    json_object_set_new(report, "saved_as", json_text(path));
    if ((status = write_report(state, name, report, error)) < 0)
        json_object_set_new(report, "saved_as", json_null());
    return status;
}
