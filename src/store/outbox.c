#include "store/outbox.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "policy/config.h"
#include "store/database.h"
#include "store/record.h"
#include "store/transaction.h"

#include <string.h>
#include <sys/utsname.h>

enum { MESSAGE_ID_SIZE = 32 + 1 };

const char *const hub_route_paths[ROUTE_COUNT] = { "/progress/", "/capability-catalog/" };

bool outbox_has_hub(void)
{
    AUTO(config_free) struct config config = { 0 };
    cordon_error unreadable;
    return config_load(&config, &unreadable) == 0 && config.hub;
}

/* Reads the config once for each opening of the store. */
static bool reports_to_hub(struct store *store)
{
    if (!store->hub_known)
        store->hub_configured = outbox_has_hub();
    store->hub_known = true;
    return store->hub_configured;
}

static int add(struct store *store, enum hub_route route, const json_t *message, cordon_error *error)
{
    const char *sql = "INSERT INTO outbox (route, queued_at, body) VALUES (?, ?, ?)";
    AUTO_FREE char *body = message ? json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    if (!body)
        return fail_memory(error);
    if (strlen(body) > OUTBOX_MAX_MESSAGE_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "a message for the hub is over 1 MiB");
    store->queued = true;
    return database_change(
        store, database_query(store, error, sql, "tit", hub_route_paths[route], clock_wall_ms(), body), error);
}

int outbox_add_progress(struct store *store, const char *event_type, const char *summary, const json_t *detail,
                        cordon_error *error)
{
    struct utsname system = { 0 };
    char author[sizeof("cordon@") + sizeof(system.nodename)];
    char id[MESSAGE_ID_SIZE];
    int status = text_random(id, sizeof(id), error);
    if (status < 0)
        return status;
    uname(&system);
    text_print(author, sizeof(author), "cordon@%s", system.nodename);
    AUTO_FREE char *line = text_printable(summary);
    AUTO_JSON json_t *marked = json_deep_copy(detail);
    if (json_object_set_new(marked, "message_id", json_string(id)) < 0)
        return fail_memory(error);
    AUTO_JSON json_t *message = json_pack("{ss ss so sO}", "summary", line, "event_type", event_type, "author",
                                          json_text(author), "detail", marked);
    return add(store, ROUTE_PROGRESS, message, error);
}

int outbox_set_capability(struct store *store, const json_t *capability, cordon_error *error)
{
    const char *sql = "DELETE FROM outbox WHERE route = ?";
    int status = transaction_begin(store, error);
    if (status == 0)
        status =
            database_change(store, database_query(store, error, sql, "t", hub_route_paths[ROUTE_CATALOGUE]), error);
    if (status >= 0)
        status = add(store, ROUTE_CATALOGUE, capability, error);
    return transaction_end(store, status < 0 ? status : 0, error);
}

/* `row` has the columns that outbox_add_event selects. */
static json_t *event_detail(sqlite3_stmt *row)
{
    AUTO_JSON json_t *detail = json_report();
    int status = json_object_set_new(detail, "sequence", json_integer(sqlite3_column_int64(row, 0)));
    status |= json_object_set_new(detail, "time", json_timestamp(sqlite3_column_int64(row, 1)));
    for (int i = 2; i < sqlite3_column_count(row); i++)
        status |= json_object_set_new(detail, sqlite3_column_name(row, i), json_text(database_column_text(row, i)));
    return status == 0 ? take_pointer(&detail) : NULL;
}

static int add_event(struct store *store, const json_t *detail, cordon_error *error)
{
    const char *name = json_member_text(detail, "name");
    const char *event = json_member_text(detail, "event");
    const char *cause = json_member_text(detail, "detail");
    AUTO_FREE char *type = event ? text_format("sandbox.%s", event) : NULL;
    AUTO_FREE char *summary =
        type ? text_format("Sandbox %s on %s: %s%s%s", name ? name : json_member_text(detail, "sandbox_id"),
                           json_member_text(detail, "host"), event, cause ? ", " : "", cause ? cause : "")
             : NULL;
    return summary ? outbox_add_progress(store, type, summary, detail, error) : fail_memory(error);
}

/* The record remembers, so that its end is reported even if whoever writes that has a broken config, or another one.
 * A one-shot run is reported only for its stage. */
int outbox_add_event(struct store *store, const char *id, cordon_error *error)
{
    const char *mark = "UPDATE sandboxes SET reported = 1 WHERE id = ?1 AND "
                       "(reported OR ?2 AND (staged OR NOT " RECORD_IS_RUN "))";
    const char *sql = "SELECT sequence, time, id AS sandbox_id, name AS name, event AS event, events.state AS state, "
                      "events.actor AS actor, detail AS detail, profile AS profile, host AS host, tier AS tier, "
                      "provider AS provider, owner AS owner FROM events JOIN sandboxes ON id = sandbox "
                      "WHERE sandbox = ? ORDER BY sequence DESC LIMIT 1";
    int status =
        database_change(store, database_query(store, error, mark, "ti", id, (int64_t)reports_to_hub(store)), error);
    if (status <= 0)
        return status;
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "t", id);
    if ((status = database_step(store, query, error)) <= 0)
        return status;
    AUTO_JSON json_t *detail = event_detail(query);
    return add_event(store, detail, error);
}

int outbox_follow_time(struct store *store, int64_t time_ms, cordon_error *error)
{
    const char *sql = "UPDATE outbox SET body = json_set(body, '$.detail.time', ?) "
                      "WHERE sequence = (SELECT max(sequence) FROM outbox) "
                      "AND json_extract(body, '$.detail.sequence') = (SELECT max(sequence) FROM events)";
    char time[TIMESTAMP_SIZE];
    timestamp_format(time_ms, time);
    return store->queued ? database_change(store, database_query(store, error, sql, "t", time), error) : 0;
}

static int read_number(struct store *store, const char *sql, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "");
    int status = database_step(store, query, error);
    return status <= 0 ? status : sqlite3_column_int(query, 0);
}

int outbox_has_messages(struct store *store, cordon_error *error)
{
    return read_number(store, "SELECT 1 FROM outbox LIMIT 1", error);
}

int outbox_count(struct store *store, cordon_error *error)
{
    return read_number(store, "SELECT count(*) FROM outbox", error);
}

int outbox_check_room(struct store *store, cordon_error *error)
{
    /* The span of the numbers costs two look-ups, and is never less than the count. */
    const char *span = "SELECT (SELECT max(sequence) FROM outbox) - (SELECT min(sequence) FROM outbox) + 1";
    int count = reports_to_hub(store) ? read_number(store, span, error) : 0;
    if (count >= OUTBOX_MAX_MESSAGES)
        count = outbox_count(store, error);
    if (count >= OUTBOX_MAX_MESSAGES)
        return fail(error, CORDON_ERROR_LIMIT,
                    "the outbox is full, with %d messages for the hub: `cordon hub` says why they wait", count);
    return count < 0 ? count : 0;
}

int outbox_first(struct store *store, enum hub_route route, int64_t *sequence, char **body, cordon_error *error)
{
    const char *sql = "SELECT sequence, body FROM outbox WHERE route = ? ORDER BY sequence LIMIT 1";
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "t", hub_route_paths[route]);
    int status = database_step(store, query, error);
    if (status <= 0)
        return status;
    const char *text = database_column_text(query, 1);
    *sequence = sqlite3_column_int64(query, 0);
    *body = text ? strdup(text) : NULL;
    return *body ? 1 : fail_memory(error);
}

int outbox_note_failure(struct store *store, int64_t sequence, const char *cause, cordon_error *error)
{
    const char *sql = "UPDATE outbox SET attempts = attempts + 1, attempted_at = ?2, error = ?3 WHERE sequence = ?1";
    return database_change(store, database_query(store, error, sql, "iit", sequence, clock_wall_ms(), cause), error);
}

int outbox_remove(struct store *store, int64_t sequence, cordon_error *error)
{
    const char *sql = sequence ? "DELETE FROM outbox WHERE sequence = ?" : "DELETE FROM outbox WHERE ? = 0";
    int count = transaction_begin(store, error); /* its commit wakes a delivery that is waiting to retry */
    if (count == 0)
        count = database_change(store, database_query(store, error, sql, "i", sequence), error);
    int status = transaction_end(store, count, error);
    return status < 0 ? status : count;
}

static json_t *entry_json(sqlite3_stmt *row)
{
    AUTO_JSON json_t *body = json_loads(database_column_text(row, 6), JSON_ALLOW_NUL, NULL);
    const char *summary = json_member_text(body, "summary");
    int64_t attempted_at_ms = sqlite3_column_int64(row, 4);
    return json_pack(
        "{sI so so si so so so so}", "sequence", (json_int_t)sqlite3_column_int64(row, 0), "route",
        json_text(database_column_text(row, 1)), "queued_at", json_timestamp(sqlite3_column_int64(row, 2)), "attempts",
        sqlite3_column_int(row, 3), "attempted_at", attempted_at_ms ? json_timestamp(attempted_at_ms) : json_null(),
        "error", json_text(database_column_text(row, 5)), "event_type", json_text(json_member_text(body, "event_type")),
        "summary", json_text(summary ? summary : json_member_text(body, "title")));
}

json_t *outbox_list(struct store *store, int limit, cordon_error *error)
{
    const char *sql = "SELECT sequence, route, queued_at, attempts, attempted_at, error, body FROM outbox "
                      "ORDER BY sequence LIMIT ?";
    AUTO_JSON json_t *entries = json_array();
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "i", (int64_t)limit);
    int status;
    while ((status = database_step(store, query, error)) > 0)
        if (json_array_append_new(entries, entry_json(query)) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    return status < 0 ? NULL : take_pointer(&entries);
}
