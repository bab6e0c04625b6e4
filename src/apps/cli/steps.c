/* The verb steps. */
#include "apps/cli/output.h"
#include "apps/common/report.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_COMMAND_BYTES = 60 };

static const char *state_of(const json_t *step)
{
    if (json_is_true(json_object_get(step, "running")))
        return "running";
    if (json_is_true(json_object_get(step, "undone")))
        return "undone";
    return json_is_true(json_object_get(step, "complete")) ? "kept" : "partly kept";
}

static void add_step(struct table *table, const json_t *step, bool with_workspace)
{
    const char *command = json_member_text(step, "command");
    const char *workspace = with_workspace ? json_member_text(step, "workspace") : "";
    char shown[MAX_COMMAND_BYTES + sizeof("...")];
    int length = 0;
    while (command[length] && length < MAX_COMMAND_BYTES)
        length++;
    while ((command[length] & 0xc0) == 0x80) /* not within a character */
        length--;
    text_print(shown, sizeof(shown), "%.*s%s", length, command, command[length] ? "..." : "");
    table_add(table, json_member_text(step, "id"), json_member_text(step, "created_at"), state_of(step),
              cell_number(json_object_get(step, "added")).text, cell_number(json_object_get(step, "modified")).text,
              cell_number(json_object_get(step, "deleted")).text, cell_number(json_object_get(step, "held")).text,
              shown, workspace);
}

static int list_steps(struct call *call)
{
    AUTO(strings_free) struct strings filters = { 0 };
    bool all = call_flag(call, "all");
    strings_add_format(&filters, "limit=%s", call_flag(call, "limit") ? call_flag(call, "limit") : "20");
    if (call->operands.count)
        strings_add_format(&filters, "sandbox=%s", call->operands.items[0]);
    if (call_flag(call, "workspace"))
        strings_add_format(&filters, "workspace=%s", call_flag(call, "workspace"));
    if (all)
        strings_add(&filters, "all=true");
    if (filters.failed)
        return fail_memory(&call->error);
    AUTO_JSON json_t *steps =
        report_parse(cordon_steps((const char *const *)filters.items, &call->error), &call->error);
    if (!steps || call_flag(call, "json"))
        return print_report(call, steps);
    struct table table = { .columns = 9 };
    table_add(&table, "ID", "STARTED", "STATE", "ADDED", "MODIFIED", "DELETED", "HELD", "COMMAND",
              all ? "WORKSPACE" : "");
    for (size_t i = 0; i < json_array_size(steps); i++)
        add_step(&table, json_array_get(steps, i), all);
    table_print(&table);
    return 0;
}

const struct verb verb_steps = {
    .name = "steps",
    .usage = "[ID]",
    .summary = "list the runs here that can be undone, or one sandbox's execs, newest first",
    .flags = (const struct flag[]){ { "workspace", "DIR", "those of that workspace" },
                                    { "all", NULL, "those of every workspace" },
                                    { "limit", "N", "at most this many (default: 20)" },
                                    FLAG_JSON,
                                    { 0 } },
    .max_operands = 1,
    .run = list_steps,
};
