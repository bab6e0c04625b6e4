/* The verbs hosts, stale and reap-stale. */
#include "api/operator.h"
#include "apps/cli/output.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"

#include <stdio.h>

#define DEFAULT_AGE "24h"
#define FLAG_ON                                                                                                        \
    {                                                                                                                  \
        "on", "HOST", "only the hosts with this name or label (repeatable)"                                            \
    }

static struct cell cell_age(const json_t *value)
{
    static const struct {
        json_int_t seconds;
        char unit;
    } steps[] = { { 1, 's' }, { 60, 'm' }, { 3600, 'h' }, { 86400, 'd' } };
    struct cell cell = { "-" };
    for (size_t i = 0; json_is_integer(value) && i < COUNT_OF(steps); i++)
        if (i == 0 || json_integer_value(value) >= 2 * steps[i].seconds)
            text_print(cell.text, sizeof(cell.text), "%lld%c", json_integer_value(value) / steps[i].seconds,
                       steps[i].unit);
    return cell;
}

static struct cell cell_share(struct cell part, struct cell whole)
{
    struct cell cell = part;
    if (whole.text[0] != '-' && part.text[0] != '-')
        text_print(cell.text, sizeof(cell.text), "%s/%s", part.text, whole.text);
    return cell;
}

static struct cell cell_space(const json_t *status, const char *group)
{
    return cell_share(cell_bytes(member_of(status, group, "available_bytes")),
                      cell_bytes(member_of(status, group, "total_bytes")));
}

static void add_host(struct table *table, const json_t *host)
{
    const json_t *status = json_object_get(host, "status");
    AUTO(buffer_free) struct buffer labels = { 0 };
    size_t index;
    json_t *label;
    json_array_foreach (json_object_get(host, "labels"), index, label)
        buffer_add_format(&labels, "%s%s", index ? "," : "", json_string_value(label));
    struct cell sandboxes = cell_number(member_of(status, "counts", "sandboxes"));
    table_add(table, json_member_text(host, "name"), json_member_text(host, "state"),
              cell_number(member_of(status, "load", "last_1m")).text, cell_number(json_object_get(status, "cpus")).text,
              cell_space(status, "memory").text, cell_space(status, "disk").text,
              cell_number(member_of(status, "counts", "containers")).text,
              cell_share(sandboxes, cell_number(json_object_get(host, "capacity"))).text,
              cell_number(member_of(status, "counts", "orphans")).text, labels.data);
}

static void add_resource(struct table *table, const char *host, const json_t *resource, const char *word,
                         const char *why)
{
    if (!table->cells.count)
        table_add(table, "HOST", "KIND", "NAME", "AGE", "STATE", "WHY");
    const char *place =
        text_equal(json_member_text(resource, "kind"), "folder") ? json_member_text(resource, "place") : NULL;
    AUTO_FREE char *name =
        text_format("%s%s%s", place ? place : "", place ? "/" : "", json_member_text(resource, "name"));
    table_add(table, host, json_member_text(resource, "kind"), name, cell_age(json_object_get(resource, "age_s")).text,
              word, why);
}

static void print_hosts(const json_t *hosts, bool with_inventory)
{
    struct table table = { .columns = 10 };
    struct table inventory = { .columns = 6 };
    size_t index;
    size_t inner;
    json_t *host;
    json_t *item;
    table_add(&table, "HOST", "STATE", "LOAD", "CPUS", "FREE MEMORY", "FREE DISK", "CONTAINERS", "SANDBOXES", "ORPHANS",
              "LABELS");
    json_array_foreach (hosts, index, host) {
        const char *name = json_member_text(host, "name");
        add_host(&table, host);
        if (json_member_text(host, "error"))
            say("%s: %s", name, json_member_text(host, "error"));
        json_array_foreach (member_of(host, "status", "problems"), inner, item)
            say("%s: %s", name, json_string_value(item));
        json_array_foreach (with_inventory ? member_of(host, "status", "inventory") : NULL, inner, item)
            add_resource(&inventory, name, item, json_member_text(item, "standing"), json_member_text(item, "reason"));
    }
    table_print(&table);
    if (inventory.cells.count)
        putchar('\n');
    table_print(&inventory);
}

static int run_hosts(struct call *call)
{
    AUTO(strings_free) struct strings names = { 0 };
    call_flag_values(call, "on", &names);
    AUTO_JSON json_t *hosts = operator_hosts(&names, &call->error);
    if (!hosts)
        return -call->error.code;
    if (call_flag(call, "json"))
        return print_report(call, hosts);
    print_hosts(hosts, call_flag(call, "inventory") != NULL);
    return 0;
}

/* `word` names the member that goes in the column STATE. */
static int print_resources(struct call *call, json_t *resources, const char *word, const struct strings *problems)
{
    struct table table = { .columns = 6 };
    bool as_json = call_flag(call, "json") != NULL;
    bool whole = problems->count == 0;
    size_t index;
    json_t *resource;
    json_array_foreach (resources, index, resource) {
        const char *failure = json_member_text(resource, "error");
        whole &= !failure;
        if (!as_json)
            add_resource(&table, json_member_text(resource, "host"), resource, json_member_text(resource, word),
                         failure ? failure : json_member_text(resource, "reason"));
    }
    table_print(&table);
    (void)fflush(stdout);
    say_all(problems);
    if (!as_json && whole && !json_array_size(resources))
        say("nothing was found");
    int status = as_json ? print_report(call, resources) : 0;
    return status < 0 ? status : !whole;
}

static int run_stale(struct call *call)
{
    AUTO(strings_free) struct strings names = { 0 };
    AUTO(strings_free) struct strings problems = { 0 };
    const char *age = call_flag(call, "older-than");
    uint64_t age_ms;
    if (parse_duration_ms(age ? age : DEFAULT_AGE, &age_ms, &call->error) < 0) {
        error_prefix(&call->error, "--older-than");
        return -CORDON_ERROR_INVALID;
    }
    call_flag_values(call, "on", &names);
    AUTO_JSON json_t *resources = operator_stale(&names, age_ms, &problems, &call->error);
    return resources ? print_resources(call, resources, "standing", &problems) : -call->error.code;
}

static int run_reap(struct call *call)
{
    AUTO(strings_free) struct strings names = { 0 };
    AUTO(strings_free) struct strings problems = { 0 };
    bool apply = call_flag(call, "apply") != NULL;
    call_flag_values(call, "on", &names);
    AUTO_JSON json_t *resources = operator_reap(&names, apply, &problems, &call->error);
    int status = resources ? print_resources(call, resources, "outcome", &problems) : -call->error.code;
    if (!apply && json_array_size(resources) && !call_flag(call, "json"))
        say("nothing was removed: add --apply");
    return status;
}

const struct verb verb_hosts = {
    .name = "hosts",
    .usage = "[--on HOST] [--inventory] [--json]",
    .summary = "show the load, the room and the sandboxes of this host and of each registered one",
    .flags =
        (const struct flag[]){
            FLAG_ON, { "inventory", NULL, "also list what Cordon has on each host" }, FLAG_JSON, { 0 } },
    .run = run_hosts,
};

const struct verb verb_stale = {
    .name = "stale",
    .usage = "[--on HOST] [--older-than DURATION] [--json]",
    .summary = "list what was left behind on each host, and what is past an age; changes nothing",
    .flags =
        (const struct flag[]){
            FLAG_ON, { "older-than", "DURATION", "the age to report from (" DEFAULT_AGE ")" }, FLAG_JSON, { 0 } },
    .run = run_stale,
};

const struct verb verb_reap_stale = {
    .name = "reap-stale",
    .usage = "[--on HOST] [--apply] [--json]",
    .summary = "remove what Cordon left behind, and nothing alive; a dry run without --apply",
    .flags = (const struct flag[]){ FLAG_ON, { "apply", NULL, "really remove it" }, FLAG_JSON, { 0 } },
    .run = run_reap,
};
