/* The verbs for the State Hub. Whatever speaks HTTP is done by cordon-hub. */
#include "store/hub.h"
#include "apps/cli/cli.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/helper.h"
#include "policy/config.h"
#include "store/outbox.h"

#include <stdio.h>

enum { SHOWN_MESSAGES = 20, JSON_MESSAGES = 1000, TASK_TIMEOUT_MS = 60 * 60 * 1000 };

static int run_task(const char *task, cordon_error *error)
{
    AUTO(buffer_free) struct buffer said = { 0 };
    const struct helper hub = { .job = HUB_JOB, .arguments = (const char *const[]){ task, NULL } };
    int status = helper_run(&hub, TASK_TIMEOUT_MS, &said, error);
    if (status <= 0)
        return status;
    return said.size ? fail(error, CORDON_ERROR_UNAVAILABLE, "%s", said.data)
                     : fail(error, CORDON_ERROR_SYSTEM, HUB_JOB " ended with the status %d", status);
}

static void print_messages(const json_t *messages, int waiting)
{
    struct table table = { .columns = 3 };
    size_t index;
    json_t *message;
    table_add(&table, "SEQUENCE", "QUEUED", "SUMMARY");
    json_array_foreach (messages, index, message) {
        char sequence[QUANTITY_TEXT_SIZE];
        text_print(sequence, sizeof(sequence), "%lld", json_integer_value(json_object_get(message, "sequence")));
        table_add(&table, sequence, json_member_text(message, "queued_at"), json_member_text(message, "summary"));
    }
    table_print(&table);
    if (waiting > (int)index)
        printf("and %d more\n", waiting - (int)index);
    json_array_foreach (messages, index, message) {
        const char *cause = json_member_text(message, "error");
        AUTO_FREE char *shown = cause ? text_printable(cause) : NULL;
        if (shown)
            printf("%lld failed at attempt %lld: %s\n", json_integer_value(json_object_get(message, "sequence")),
                   json_integer_value(json_object_get(message, "attempts")), shown);
    }
}

static int show(struct call *call, struct store *store)
{
    AUTO(config_free) struct config config = { 0 };
    bool as_json = call_flag(call, "json");
    int status = config_load(&config, &call->error);
    if (status < 0)
        return status;
    AUTO_JSON json_t *messages = outbox_list(store, as_json ? JSON_MESSAGES : SHOWN_MESSAGES, &call->error);
    int waiting = messages ? outbox_count(store, &call->error) : -call->error.code;
    if (waiting < 0)
        return waiting;
    if (as_json) {
        AUTO_FREE char *report = json_finish(json_pack("{si so si sO}", "schema_version", SCHEMA_VERSION, "hub",
                                                       json_text(config.hub), "waiting", waiting, "messages", messages),
                                             &call->error);
        return print_json(call, report);
    }
    AUTO_FREE char *hub = text_printable(config.hub ? config.hub : "none in the config");
    printf("hub      %s\nwaiting  %d\n", hub ? hub : "?", waiting);
    if (waiting && json_array_size(messages)) {
        putchar('\n');
        print_messages(messages, waiting);
    }
    return 0;
}

static int drop(struct store *store, const char *which, cordon_error *error)
{
    uint64_t sequence = 0;
    if (!text_equal(which, "all") && (parse_count(which, &sequence, error) < 0 || !sequence || sequence > INT64_MAX))
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is neither a message's sequence number nor 'all'", which);
    int dropped = outbox_remove(store, (int64_t)sequence, error);
    if (dropped == 0 && sequence)
        return fail(error, CORDON_ERROR_NOT_FOUND, "there is no message %s in the outbox", which);
    return dropped;
}

static int run_hub(struct call *call)
{
    const char *action = call->operands.count ? call->operands.items[0] : "status";
    bool drops = text_equal(action, "drop");
    bool flushes = text_equal(action, "flush");
    if ((!drops && !flushes && !text_equal(action, "status")) || drops != (call->operands.count == 2))
        return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon hub %s", call->verb->usage);
    store_sweep(); /* the end of a sandbox whose keeper was killed is news too */
    AUTO_STORE struct store *store = store_open(&call->error);
    if (!store)
        return -call->error.code;
    int status = flushes ? run_task("flush", &call->error)
                 : drops ? drop(store, call->operands.items[1], &call->error)
                         : 0;
    return status < 0 ? status : show(call, store);
}

static int run_register(struct call *call)
{
    bool dry_run = call_flag(call, "dry-run");
    int status = dry_run ? 0 : run_task("register", &call->error);
    if (status < 0)
        return status;
    if (!dry_run && !call_flag(call, "json"))
        return 0;
    AUTO_FREE char *report = json_finish(hub_capability(NULL, NULL), &call->error);
    return print_json(call, report);
}

static const struct flag hub_flags[] = { FLAG_JSON, { 0 } };

const struct verb verb_hub = {
    .name = "hub",
    .usage = "[status] | flush | drop SEQUENCE | drop all",
    .summary = "show, send or drop what waits for the State Hub",
    .flags = hub_flags,
    .max_operands = 2,
    .run = run_hub,
};

static const struct flag register_flags[] = {
    { "dry-run", NULL, "print what would be posted, and post nothing" },
    FLAG_JSON,
    { 0 },
};

const struct verb verb_register = {
    .name = "register",
    .usage = "[OPTIONS]",
    .summary = "post this installation's capability to the State Hub",
    .flags = register_flags,
    .run = run_register,
};
