#include "fleet/remote/mirror.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "client/host_index.h"
#include "client/sandbox.h"
#include "store/event_log.h"
#include "store/record_table.h"

#include <string.h>

enum { MAX_DETAILS_BYTES = 256 * 1024 };

static json_t *details_of(const struct record *record)
{
    return json_loads(record->details ? record->details : "{}", 0, NULL);
}

json_t *mirror_facts(const struct record *record)
{
    AUTO_JSON json_t *details = details_of(record);
    return json_incref(json_object_get(details, "remote"));
}

/* Writes nothing if nothing has changed, so that a look wakes nobody who follows the events. */
static int save(struct store *store, const struct record *stored, struct record changed, json_t *details,
                cordon_error *error)
{
    AUTO_JSON json_t *before = details_of(stored);
    AUTO_FREE char *text = json_finish(json_incref(details), error);
    if (!text)
        return -CORDON_ERROR_SYSTEM;
    if (strlen(text) > MAX_DETAILS_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "host '%s' reports over 256 KiB of details", stored->host);
    changed.details = text;
    bool same = json_equal(before, details) && changed.expires_at_ms == stored->expires_at_ms &&
                text_equal(changed.provider, stored->provider);
    return same ? 0 : store_set_details(store, &changed, error);
}

static int begin(struct store *store, const char *id, struct record *record, cordon_error *error)
{
    int status = transaction_begin(store, error);
    if (status < 0 || (status = record_table_load(store, id, record, error)) < 0)
        return status;
    return status ? 0 : fail(error, CORDON_ERROR_NOT_FOUND, "there is no sandbox '%s'", id);
}

int mirror_note(const char *id, const char *name, json_t *value, cordon_error *error)
{
    AUTO_JSON json_t *owned = value;
    AUTO(record_free) struct record record = { 0 };
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -CORDON_ERROR_SYSTEM;
    int status = begin(store, id, &record, error);
    AUTO_JSON json_t *details = details_of(&record);
    json_t *remote = json_object_get(details, "remote");
    if (!value)
        json_object_del(remote, name);
    else if (status == 0 && json_object_set(remote, name, owned) < 0)
        status = fail_memory(error);
    return transaction_end(
        store, status < 0 || record.ended_at_ms ? status : save(store, &record, record, details, error), error);
}

/* 0 if it is none. */
static int64_t parse_time_ms(const char *text)
{
    int64_t time_ms = timestamp_parse(text);
    return time_ms < 0 ? 0 : time_ms;
}

static enum sandbox_state state_named(const char *name)
{
    enum sandbox_state state = STATE_REQUESTED;
    while (state < STATE_COUNT && !text_equal(name, state_names[state]))
        state++;
    return state;
}

static bool keeps_state(const char *event)
{
    return text_equal(event, EVENT_EXTENDED) || text_equal(event, EVENT_DENIED) || text_equal(event, EVENT_ASKED) ||
           text_equal(event, EVENT_ALLOWED) || text_equal(event, EVENT_REVOKED) || text_equal(event, EVENT_FILTERED);
}

static int replay(struct store *store, const char *id, enum sandbox_state *reached, const json_t *event,
                  cordon_error *error)
{
    const char *name = json_member_text(event, "event");
    const char *detail = json_member_text(event, "detail");
    const char *stated = json_member_text(event, "actor");
    const char *actor = NULL;
    enum sandbox_state state = state_named(name);
    int64_t time_ms = parse_time_ms(json_member_text(event, "time"));
    enum sandbox_state resumed_to = text_equal(json_member_text(event, "state"), "active") ? STATE_ACTIVE : STATE_READY;
    int status;
    sandbox_read_actor(stated ? stated : "", &actor, NULL);
    if (state == STATE_PAUSED && *reached < STATE_PAUSED)
        status = store_set_paused(store, id, &(struct state_change){ *reached = state, actor, detail }, error);
    else if (text_equal(name, EVENT_RESUMED) && *reached == STATE_PAUSED)
        status = store_set_paused(store, id, &(struct state_change){ *reached = resumed_to, actor, NULL }, error);
    else if (state < STATE_COUNT && state > *reached)
        status = store_advance(store, id, *reached = state, actor, detail, error);
    else if (keeps_state(name) && detail)
        status = event_log_add(store, id, name, actor, detail, error);
    else
        return 0;
    /* What happened while nobody here was looking keeps the time that it had on the host. */
    return status < 0 || !time_ms ? status : store_backdate(store, id, time_ms, error);
}

/* The host's further fields, less those of every record and those that name the host's own files. */
static json_t *merge_details(const struct record *record, const json_t *theirs, const char *outputs)
{
    AUTO_JSON json_t *usual = record_json(&(struct record){ 0 });
    AUTO_JSON json_t *details = details_of(record);
    const char *key;
    json_t *value;
    json_object_del(details, "ttl_left_ms"); /* these two come and go with a pause */
    json_object_del(details, "auto_paused");
    json_object_foreach ((json_t *)theirs, key, value)
        if (!json_object_get(usual, key) && !text_equal(key, "remote") && !text_equal(key, "outputs"))
            json_object_set(details, key, value);
    if (outputs)
        json_object_set_new(details, "outputs", json_text(outputs));
    return take_pointer(&details);
}

static int apply_report(struct store *store, const struct record *record, const json_t *report, const char *outputs,
                        cordon_error *error)
{
    const json_t *theirs = json_object_get(report, "record");
    const json_t *events = json_object_get(report, "events");
    AUTO_JSON json_t *details = merge_details(record, theirs, outputs);
    json_t *remote = json_object_get(details, "remote");
    json_int_t known = json_integer_value(json_object_get(remote, "sequence"));
    struct record changed = *record;
    changed.tier = json_member_text(theirs, "tier");
    changed.provider = json_member_text(theirs, "provider");
    changed.expires_at_ms = parse_time_ms(json_member_text(theirs, "expires_at"));
    json_object_del(remote, "unreachable");
    if (json_array_size(events))
        json_object_set(remote, "sequence",
                        json_object_get(json_array_get(events, json_array_size(events) - 1), "sequence"));
    /* First, so that whoever is told of an event finds the record that goes with it. */
    int status = save(store, record, changed, details, error);
    for (size_t i = 0; status == 0 && i < json_array_size(events); i++)
        if (json_integer_value(json_object_get(json_array_get(events, i), "sequence")) > known)
            status = replay(store, record->id, &changed.state, json_array_get(events, i), error);
    /* A host with a full disk knows a sandbox's end, and has no event for it. */
    enum sandbox_state state = state_named(json_member_text(theirs, "state"));
    if (status == 0 && state < STATE_COUNT && state > changed.state)
        status = store_advance(store, record->id, state, NULL, json_member_text(theirs, "cause"), error);
    return status;
}

int mirror_apply(const char *id, const json_t *report, const char *outputs, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -CORDON_ERROR_SYSTEM;
    int status = begin(store, id, &record, error);
    if (status == 0 && !record.ended_at_ms)
        status = apply_report(store, &record, report, outputs, error);
    return transaction_end(store, status, error);
}

int mirror_end(const char *id, const struct termination *termination, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    return store ? store_terminate(store, id, termination, error) : -CORDON_ERROR_SYSTEM;
}

bool mirror_find_open(const char *id_or_name, struct record *record)
{
    AUTO_STORE struct store *store = host_index_in_use() ? store_open(NULL) : NULL;
    return store && store_find(store, id_or_name, record, NULL) == 0 && record_is_remote(record) &&
           !record->ended_at_ms;
}
