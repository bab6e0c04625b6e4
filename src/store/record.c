#include "store/record.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { SAFE_PREFIX_DIGITS = 4 };

const char *const state_names[STATE_COUNT] = {
    "requested", "provisioning", "ready", "active", "paused", "expired", "failed", "destroying", "destroyed",
};

void record_free(struct record *record)
{
    strings_free(&record->held);
    *record = (struct record){ 0 };
}

bool record_reachable(const struct record *record)
{
    return record->state >= STATE_READY && record->state <= STATE_PAUSED;
}

bool record_is_remote(const struct record *record)
{
    return record->host && !text_equal(record->host, "local");
}

int record_fail_gone(const struct record *record, cordon_error *error)
{
    if (record_is_run(record))
        return fail(error, CORDON_ERROR_GONE, "run %s has ended", record->id);
    const char *outcome = record->state == STATE_DESTROYED ? "has been destroyed" : "is being destroyed";
    if (text_equal(record->end_reason, state_names[STATE_EXPIRED]))
        outcome = "has expired";
    if (text_equal(record->end_reason, state_names[STATE_FAILED]))
        outcome = "has failed";
    return fail(error, CORDON_ERROR_GONE, "sandbox %s %s%s%s", record->id, outcome, record->cause ? ": " : "",
                record->cause ? record->cause : "");
}

int record_check_handle(const struct record *record, const char *handle, cordon_error *error)
{
    if (strlen(handle) >= SAFE_PREFIX_DIGITS || text_equal(record->name, handle))
        return 0;
    return fail(error, CORDON_ERROR_INVALID, "'%s' is too short a prefix for this: give at least %d digits of %s",
                handle, SAFE_PREFIX_DIGITS, record->id);
}

const char *record_keep_text(struct record *record, const char *text)
{
    if (text)
        strings_add(&record->held, text);
    return text && !record->held.failed ? record->held.items[record->held.count - 1] : NULL;
}

static json_t *time_or_null(int64_t wall_ms)
{
    return wall_ms ? json_timestamp(wall_ms) : json_null();
}

static json_t *object_from(const char *text)
{
    json_t *object = text ? json_loads(text, 0, NULL) : NULL;
    return object ? object : json_object();
}

bool record_is_run(const struct record *record)
{
    AUTO_JSON json_t *details = object_from(record->details);
    return json_is_true(json_object_get(details, "one_shot"));
}

json_t *record_json(const struct record *record)
{
    AUTO_JSON json_t *details = object_from(record->details);
    bool unreachable = json_object_get(json_object_get(details, "remote"), "unreachable") ||
                       json_is_true(json_object_get(details, RECORD_UNREACHABLE));
    json_object_del(details, RECORD_UNREACHABLE);
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        { "id", json_text(record->id) },
        { "name", json_text(record->name) },
        { "state", json_text(state_names[record->state]) },
        { "profile", json_text(record->profile) },
        { "host", json_text(record->host) },
        { "actor", json_text(record->actor) },
        { "tier", json_text(record->tier) },
        { "provider", json_text(record->provider) },
        { "workspace", json_text(record->workspace) },
        { "created_at", time_or_null(record->created_at_ms) },
        { "expires_at", time_or_null(record->expires_at_ms) },
        { "ended_at", time_or_null(record->ended_at_ms) },
        { "end_reason", json_text(record->end_reason) },
        { "cause", json_text(record->cause) },
        { "staged", json_boolean(record->staged) },
        { "reachable", json_boolean(record_reachable(record) && !unreachable) },
        { "owner", json_text(record->owner) },
        { "metadata", object_from(record->metadata) },
    };
    AUTO_JSON json_t *report = json_report();
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        status |= json_object_set_new(report, fields[i].name, fields[i].value);
    return status == 0 && json_object_update_missing(report, details) == 0 ? take_pointer(&report) : NULL;
}
