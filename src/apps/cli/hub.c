/* The verbs for the State Hub: hub and register. */
#include "api/operator.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"

#include <stdio.h>

enum { SHOWN_MESSAGES = 20, JSON_MESSAGES = 1000 };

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

static void print_outbox(const json_t *report)
{
    const json_t *messages = json_object_get(report, "messages");
    const char *url = json_member_text(report, "hub");
    int waiting = (int)json_integer_value(json_object_get(report, "waiting"));
    AUTO_FREE char *hub = text_printable(url ? url : "none in the config");
    printf("hub      %s\nwaiting  %d\n", hub ? hub : "?", waiting);
    if (waiting && json_array_size(messages)) {
        putchar('\n');
        print_messages(messages, waiting);
    }
}

/* Returns 0 for all. */
static int64_t parse_sequence(const char *text, cordon_error *error)
{
    uint64_t sequence = 0;
    if (!text_equal(text, "all") && (parse_count(text, &sequence, error) < 0 || !sequence || sequence > INT64_MAX))
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is neither a message's sequence number nor 'all'", text);
    return (int64_t)sequence;
}

static int run_hub(struct call *call)
{
    const char *word = call->operands.count ? call->operands.items[0] : "status";
    enum outbox_action action = text_equal(word, "drop")    ? OUTBOX_DROP
                                : text_equal(word, "flush") ? OUTBOX_FLUSH
                                                            : OUTBOX_SHOW;
    bool drops = action == OUTBOX_DROP;
    if ((action == OUTBOX_SHOW && !text_equal(word, "status")) || drops != (call->operands.count == 2))
        return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon hub %s", call->verb->usage);
    int64_t sequence = drops ? parse_sequence(call->operands.items[1], &call->error) : 0;
    if (sequence < 0)
        return (int)sequence;
    bool as_json = call_flag(call, "json");
    AUTO_JSON json_t *report =
        operator_outbox(action, sequence, as_json ? JSON_MESSAGES : SHOWN_MESSAGES, &call->error);
    if (!report || as_json)
        return print_report(call, report);
    print_outbox(report);
    return 0;
}

static int run_register(struct call *call)
{
    bool dry_run = call_flag(call, "dry-run");
    AUTO_JSON json_t *report = operator_register(dry_run, &call->error);
    return !report || dry_run || call_flag(call, "json") ? print_report(call, report) : 0;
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
