#include "fleet/telemetry/telemetry.h"

#include "base/scope.h"
#include "fleet/query/host_query.h"
#include "policy/config.h"

enum { LOOK_WITHIN_MS = 45 * 1000, REAP_WITHIN_MS = 10 * 60 * 1000 };

struct replies {
    struct config config; /* which the list borrows from */
    struct host_list hosts;
};

static void replies_free(struct replies *replies)
{
    host_list_free(&replies->hosts);
    config_free(&replies->config);
}

/* Takes `members`, which are the query's. */
static int ask_hosts(json_t *members, const struct strings *names, uint64_t work_ms, struct replies *replies,
                     cordon_error *error)
{
    const struct host_table *table = &replies->config.hosts;
    AUTO_JSON json_t *request = members;
    AUTO_HOST_QUERY query = { .hosts = &replies->hosts, .request = request, .work_ms = work_ms };
    int status = request && !names->failed ? config_load(&replies->config, error) : fail_memory(error);
    for (size_t i = 0; status == 0 && i < names->count; i++)
        status = host_list_add_named(&replies->hosts, table, names->items[i], error);
    for (size_t i = 0; status == 0 && !names->count && i <= table->count; i++)
        status = host_list_add(&replies->hosts, i ? &table->items[i - 1] : NULL, error);
    if (status == 0)
        host_query_await_all(&query);
    return status;
}

static const char *state_of(const struct listed_host *asked)
{
    if (asked->host && asked->host->production)
        return "production";
    if (asked->reply)
        return "up";
    return asked->reached || asked->error.code != CORDON_ERROR_UNAVAILABLE ? "unusable" : "down";
}

static json_t *describe_host(const struct listed_host *asked)
{
    const struct host *host = asked->host ? asked->host : &(struct host){ 0 };
    bool failed = !asked->reply && !host->production;
    return json_pack("{si so so so so sb ss so sO?}", "schema_version", SCHEMA_VERSION, "name", json_text(asked->name),
                     "ssh", json_text(host->ssh), "labels", json_texts(&host->labels), "capacity",
                     host->capacity ? json_integer((json_int_t)host->capacity) : json_null(), "production",
                     host->production, "state", state_of(asked), "error",
                     json_text(failed ? asked->error.message : NULL), "status", asked->reply);
}

json_t *telemetry_hosts(const struct strings *names, cordon_error *error)
{
    AUTO(replies_free) struct replies replies = { 0 };
    if (ask_hosts(json_pack("{ss}", "ask", "status"), names, LOOK_WITHIN_MS, &replies, error) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < replies.hosts.count; i++)
        if (json_array_append_new(list, describe_host(&replies.hosts.items[i])) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    return take_pointer(&list);
}

static int add_items(const struct listed_host *asked, json_t *list, struct strings *problems)
{
    size_t index;
    json_t *item;
    if (!asked->reply)
        strings_add_format(problems, "%s: %s", asked->name, asked->error.message);
    json_array_foreach (json_object_get(asked->reply, "problems"), index, item)
        strings_add_format(problems, "%s: %s", asked->name, json_string_value(item));
    json_array_foreach (json_object_get(asked->reply, "items"), index, item) {
        AUTO_JSON json_t *entry = json_report();
        if (json_object_set_new(entry, "host", json_text(asked->name)) < 0 || json_object_update(entry, item) < 0 ||
            json_array_append(list, entry) < 0)
            return -1;
    }
    return problems->failed ? -1 : 0;
}

/* Takes `request`. A production host is only a problem to someone who asked for it. */
static json_t *list_items(json_t *request, const struct strings *names, uint64_t work_ms, struct strings *problems,
                          cordon_error *error)
{
    AUTO(replies_free) struct replies replies = { 0 };
    if (ask_hosts(request, names, work_ms, &replies, error) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < replies.hosts.count; i++) {
        const struct listed_host *asked = &replies.hosts.items[i];
        bool left_alone = !names->count && asked->host && asked->host->production;
        if (!list || (!left_alone && add_items(asked, list, problems) < 0)) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    }
    return take_pointer(&list);
}

json_t *telemetry_stale(const struct strings *names, uint64_t older_than_ms, struct strings *problems,
                        cordon_error *error)
{
    json_int_t age_ms = older_than_ms > INT64_MAX ? INT64_MAX : (json_int_t)older_than_ms;
    return list_items(json_pack("{ss sI}", "ask", "stale", "older_than_ms", age_ms), names, LOOK_WITHIN_MS, problems,
                      error);
}

json_t *telemetry_reap(const struct strings *names, bool apply, struct strings *problems, cordon_error *error)
{
    return list_items(json_pack("{ss sb}", "ask", "reap", "apply", apply), names,
                      apply ? REAP_WITHIN_MS : LOOK_WITHIN_MS, problems, error);
}
