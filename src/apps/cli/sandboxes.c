/* The verbs of a long-lived sandbox's life: create, fork, list, inspect, events, extend and destroy. */
#include "api/long_lived.h"
#include "api/snapshots.h"
#include "api/steps.h"
#include "apps/cli/output.h"
#include "apps/cli/progress.h"
#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define FLAG_ACTOR                                                                                                     \
    {                                                                                                                  \
        "actor", "adm|agt|atm", "who the event is put down to (default: adm)"                                          \
    }

static cordon_sandbox *open_sandbox(struct call *call, const char *id_or_name)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = long_lived_open(id_or_name, say_line, &call->error);
    const char *actor = call_flag(call, "actor");
    if (!sandbox || (actor && cordon_sandbox_set_actor(sandbox, actor, &call->error) < 0))
        return NULL;
    return take_pointer(&sandbox);
}

/* --metadata KEY=VALUE as a JSON object. */
static char *read_metadata(struct call *call)
{
    AUTO(strings_free) struct strings pairs = { 0 };
    AUTO_JSON json_t *metadata = json_object();
    call_flag_values(call, "metadata", &pairs);
    for (size_t i = 0; i < pairs.count; i++) {
        const char *pair = pairs.items[i];
        size_t length = strcspn(pair, "=");
        if (!length || !pair[length] ||
            json_object_setn_new(metadata, pair, length, json_text(pair + length + 1)) < 0) {
            error_set(&call->error, CORDON_ERROR_INVALID, "--metadata: '%.80s' is not KEY=VALUE", pair);
            return NULL;
        }
    }
    return json_finish(take_pointer(&metadata), &call->error);
}

static int print_record(struct call *call, cordon_sandbox *sandbox)
{
    AUTO_FREE char *report = cordon_sandbox_inspect(sandbox, &call->error);
    return print_json(call, report);
}

static int print_new(struct call *call, cordon_sandbox *sandbox)
{
    if (!sandbox)
        return -1;
    int status = call_flag(call, "json") ? print_record(call, sandbox) : print_line(call, cordon_sandbox_id(sandbox));
    if (status < 0)
        cordon_sandbox_destroy(sandbox, NULL); /* nobody has its id */
    return status;
}

static int create(struct call *call)
{
    AUTO_FREE char *metadata = read_metadata(call);
    const struct creation_options options = { .metadata = metadata,
                                              .notice = say_line,
                                              .copy_progress = progress_show_copy };
    AUTO_SANDBOX cordon_sandbox *sandbox = metadata ? long_lived_create(call->policy, &options, &call->error) : NULL;
    return print_new(call, sandbox);
}

const struct verb verb_create = {
    .name = "create",
    .usage = "[OPTIONS]",
    .summary = "start a sandbox that stays, and print its id",
    .examples = (const struct example[]){ { "create --name work", "then: cordon exec work -- make" },
                                          { "create --profile untrusted --ttl 8h", "from a profile" },
                                          { 0 } },
    .options = OPTIONS_LONG_LIVED,
    .common_options = (const char *const[]){ "profile", "stage", "allow-host", "memory", "name", "ttl", NULL },
    .flags =
        (const struct flag[]){ { "metadata", "KEY=VALUE", "keep this in the record (repeatable)" }, FLAG_JSON, { 0 } },
    .run = create,
};

static int fork_sandbox(struct call *call)
{
    AUTO_FREE char *metadata = read_metadata(call);
    const struct creation_options options = { .metadata = call_flag(call, "metadata") ? metadata : NULL,
                                              .notice = say_line };
    AUTO_SANDBOX cordon_sandbox *parent =
        metadata ? long_lived_open(call->operands.items[0], say_line, &call->error) : NULL;
    AUTO_SANDBOX cordon_sandbox *sandbox = parent ? snapshots_fork(parent, call->policy, &options, &call->error) : NULL;
    return print_new(call, sandbox);
}

const struct verb verb_fork = {
    .name = "fork",
    .usage = "ID [OPTIONS]",
    .summary = "start a sandbox from another's files and policy, and print its id",
    .examples = (const struct example[]){ { "fork work --name try", "then: cordon exec try -- make" }, { 0 } },
    .options = OPTIONS_LONG_LIVED,
    .common_options = (const char *const[]){ "name", "ttl", "publish", NULL },
    .flags = (const struct flag[]){ { "metadata", "KEY=VALUE", "in place of the sandbox's own (repeatable)" },
                                    FLAG_JSON,
                                    { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = fork_sandbox,
};

/* Passes each value of a flag on as the filter of the same name. */
static void add_filters(const struct call *call, const char *name, struct strings *filters)
{
    AUTO(strings_free) struct strings values = { 0 };
    call_flag_values(call, name, &values);
    for (size_t i = 0; i < values.count; i++)
        strings_add_format(filters, "%s=%s", name, values.items[i]);
}

static void print_records(const json_t *records)
{
    struct table table = { .columns = 8 };
    table_add(&table, "ID", "NAME", "STATE", "PROFILE", "PROVIDER", "HOST", "EXPIRES", "NOTE");
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        bool staged = json_is_true(json_object_get(record, "staged"));
        const char *expires = json_member_text(record, "ended_at") ? NULL : json_member_text(record, "expires_at");
        const char *unreachable = json_member_text(json_object_get(record, "remote"), "unreachable");
        const char *note = unreachable ? unreachable : staged ? "staged" : json_member_text(record, "cause");
        if (!note && json_is_true(json_object_get(record, "one_shot")))
            note = "one-shot";
        table_add(&table, json_member_text(record, "id"), json_member_text(record, "name"),
                  json_member_text(record, "state"), json_member_text(record, "profile"),
                  json_member_text(record, "provider"), json_member_text(record, "host"), expires, note);
    }
    table_print(&table);
}

static int list(struct call *call)
{
    AUTO(strings_free) struct strings filters = { 0 };
    AUTO_FREE char *metadata = read_metadata(call);
    if (!metadata)
        return -1;
    strings_add_format(&filters, "metadata=%s", metadata);
    strings_add(&filters, call_flag(call, "all") ? "all=true" : "all=false");
    add_filters(call, "state", &filters);
    if (filters.failed)
        return fail_memory(&call->error);
    AUTO_JSON json_t *records =
        report_parse(cordon_list((const char *const *)filters.items, &call->error), &call->error);
    if (!records || call_flag(call, "json"))
        return print_report(call, records);
    print_records(records);
    return 0;
}

const struct verb verb_list = {
    .name = "list",
    .usage = "[--all]",
    .summary = "list the sandboxes that are live, have failed or have staged changes",
    .flags = (const struct flag[]){ { "all", NULL, "also those that were destroyed" },
                                    { "state", "STATE", "only those in this state (repeatable)" },
                                    { "metadata", "KEY=VALUE", "only those with this metadata (repeatable)" },
                                    FLAG_JSON,
                                    { 0 } },
    .run = list,
};

/* One row for each value that is not an object, named by its path. */
static void add_fields(struct table *table, const char *prefix, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        AUTO_FREE char *name = text_format("%s%s%s", prefix, key, json_is_object(value) ? "." : "");
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        if (name && json_is_object(value))
            add_fields(table, name, value);
        else if (!json_is_null(value) && !text_equal(text, "[]") && !text_equal(key, "schema_version"))
            table_add(table, name, json_is_string(value) ? json_string_value(value) : text);
    }
}

static int inspect(struct call *call)
{
    struct table table = { .columns = 2 };
    AUTO_SANDBOX cordon_sandbox *sandbox = open_sandbox(call, call->operands.items[0]);
    AUTO_JSON json_t *record =
        sandbox ? report_parse(cordon_sandbox_inspect(sandbox, &call->error), &call->error) : NULL;
    if (!record || call_flag(call, "json"))
        return print_report(call, record);
    add_fields(&table, "", record);
    table_print(&table);
    return 0;
}

const struct verb verb_inspect = {
    .name = "inspect",
    .usage = "ID",
    .summary = "show a sandbox's record, its policy and what is enforced",
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = inspect,
};

/* Columns of a fixed width, since more lines may follow later. */
static int print_event(struct call *call, json_t *event)
{
    const char *detail = json_member_text(event, "detail");
    AUTO_FREE char *line = call_flag(call, "json")
                               ? json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII)
                               : text_format("%s  %s  %s  %-*s%s", json_member_text(event, "time"),
                                             json_member_text(event, "sandbox_id"), json_member_text(event, "actor"),
                                             detail ? 14 : 0, json_member_text(event, "event"), detail ? detail : "");
    AUTO_FREE char *printable = line && !call_flag(call, "json") ? text_printable(line) : take_pointer(&line);
    return printable ? print_line(call, printable) : fail_memory(&call->error);
}

/* Moves the filters on past what it prints. Returns 1 once the one sandbox asked about has no more to come. */
static int print_events(struct call *call, struct strings *filters)
{
    AUTO_JSON json_t *events =
        report_parse(cordon_events((const char *const *)filters->items, &call->error), &call->error);
    if (!events || (call_flag(call, "json") && !call_flag(call, "follow")))
        return print_report(call, events);
    int status = 0;
    bool ended = false;
    for (size_t i = 0; status == 0 && i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        char after[48];
        text_print(after, sizeof(after), "after=%lld", json_integer_value(json_object_get(event, "sequence")));
        strings_assign(filters, after);
        ended = text_equal(json_member_text(event, "state"), "destroyed") ||
                text_equal(json_member_text(event, "state"), "failed");
        status = print_event(call, event);
    }
    return status < 0 ? status : ended && call->operands.count;
}

static int events(struct call *call)
{
    AUTO(strings_free) struct strings filters = { 0 };
    AUTO_SANDBOX cordon_sandbox *sandbox = NULL;
    AUTO_CLOSE int watch = -1;
    if (call->operands.count && !(sandbox = open_sandbox(call, call->operands.items[0])))
        return -1;
    if (call_flag(call, "follow") && (watch = cordon_events_watch(&call->error)) < 0)
        return -1;
    if (sandbox)
        strings_add_format(&filters, "sandbox=%s", cordon_sandbox_id(sandbox));
    if (call_flag(call, "after"))
        strings_add_format(&filters, "after=%s", call_flag(call, "after"));
    int status;
    do
        status = filters.failed ? fail_memory(&call->error) : print_events(call, &filters);
    while (status == 0 && watch >= 0 && (status = long_lived_await_events(watch, &call->error)) == 0);
    return status < 0 ? status : 0;
}

const struct verb verb_events = {
    .name = "events",
    .usage = "[ID]",
    .summary = "show what happened to one sandbox or to all, when, and by whom",
    .flags = (const struct flag[]){ { "after", "SEQUENCE", "only those after this sequence number" },
                                    { "follow", NULL, "wait for more; with --json, print one object a line" },
                                    FLAG_JSON,
                                    { 0 } },
    .max_operands = 1,
    .run = events,
};

static int extend(struct call *call)
{
    if (!call_flag(call, "ttl"))
        return fail(&call->error, CORDON_ERROR_INVALID, "extend needs --ttl, such as --ttl 30m");
    AUTO_SANDBOX cordon_sandbox *sandbox = open_sandbox(call, call->operands.items[0]);
    int status = sandbox ? cordon_sandbox_extend(sandbox, call_flag(call, "ttl"), &call->error) : -1;
    return status == 0 && call_flag(call, "json") ? print_record(call, sandbox) : status;
}

const struct verb verb_extend = {
    .name = "extend",
    .usage = "ID --ttl DURATION",
    .summary = "set how long a sandbox has left",
    .flags = (const struct flag[]){ { "ttl", "DURATION", "counted from now" }, FLAG_ACTOR, FLAG_JSON, { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = extend,
};

static int destroy(struct call *call)
{
    int exit_status = 0;
    for (size_t i = 0; i < call->operands.count; i++) {
        AUTO_SANDBOX cordon_sandbox *sandbox = open_sandbox(call, call->operands.items[i]);
        if (!sandbox || long_lived_check_prefix(call->operands.items[i], &call->error) < 0 ||
            cordon_sandbox_destroy(sandbox, &call->error) < 0) {
            say("%s", call->error.message);
            exit_status = EXIT_REFUSED;
            continue;
        }
        /* Nobody has heard yet of what a detached command or a background process wrote. */
        AUTO(strings_free) struct strings held = { 0 };
        steps_name_held(cordon_sandbox_id(sandbox), 0, &held);
        say_all(&held);
    }
    return exit_status;
}

const struct verb verb_destroy = {
    .name = "destroy",
    .usage = "ID...",
    .summary = "end a sandbox and everything in it",
    .flags = (const struct flag[]){ FLAG_ACTOR, { 0 } },
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = destroy,
};
