/* The verbs snapshot and snapshots. */
#include "api/snapshots.h"
#include "apps/cli/output.h"
#include "apps/common/handles.h"
#include "base/scope.h"
#include "base/text.h"

static int take_snapshot(struct call *call)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = long_lived_open(call->operands.items[0], say_line, &call->error);
    AUTO_FREE char *text = sandbox ? cordon_sandbox_snapshot(sandbox, call_flag(call, "name"), &call->error) : NULL;
    if (!text || call_flag(call, "json"))
        return print_json(call, text);
    AUTO_JSON json_t *report = json_loads(text, 0, NULL);
    const char *id = json_member_text(report, "id");
    return id ? print_line(call, id) : fail_memory(&call->error);
}

const struct verb verb_snapshot = {
    .name = "snapshot",
    .usage = "ID [--name NAME] [--json]",
    .summary = "store all that a sandbox has written, and print the snapshot's id",
    .examples = (const struct example[]){ { "snapshot work --name built", "then: cordon create --from built" }, { 0 } },
    .flags = (const struct flag[]){ { "name", "NAME", "a name to use in place of its id" }, FLAG_JSON, { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = take_snapshot,
};

static int list(struct call *call)
{
    AUTO_FREE char *text = cordon_snapshots(NULL, &call->error);
    if (!text || call_flag(call, "json"))
        return print_json(call, text);
    AUTO_JSON json_t *snapshots = json_loads(text, 0, NULL);
    struct table table = { .columns = 8 };
    size_t index;
    json_t *snapshot;
    table_add(&table, "ID", "NAME", "SANDBOX", "PROVIDER", "CREATED", "SIZE", "ADDED", "NOTE");
    json_array_foreach (snapshots, index, snapshot)
        table_add(&table, json_member_text(snapshot, "id"), json_member_text(snapshot, "name"),
                  json_member_text(snapshot, "sandbox"), json_member_text(snapshot, "provider"),
                  json_member_text(snapshot, "created_at"), cell_bytes(json_object_get(snapshot, "size_bytes")).text,
                  cell_bytes(json_object_get(snapshot, "added_bytes")).text,
                  json_is_true(json_object_get(snapshot, "has_processes")) ? "with processes"
                                                                           : json_member_text(snapshot, "error"));
    table_print(&table);
    return 0;
}

/* Goes on after a failure, as rm does. */
static int for_each_named(struct call *call, int (*act)(const char *id_or_name, cordon_error *error))
{
    int status = 0;
    for (size_t i = 1; i < call->operands.count; i++) {
        cordon_error cause;
        if (act(call->operands.items[i], &cause) == 0)
            continue;
        if (status < 0)
            say("%s", call->error.message);
        call->error = cause;
        status = -1;
    }
    return status;
}

static int run_snapshots(struct call *call)
{
    const char *action = call->operands.count ? call->operands.items[0] : "list";
    bool names_some = call->operands.count > 1 && !call_flag(call, "json");
    if (text_equal(action, "list") && call->operands.count < 2)
        return list(call);
    if (text_equal(action, "remove") && names_some)
        return for_each_named(call, cordon_snapshot_remove);
    if (text_equal(action, "verify") && names_some)
        return for_each_named(call, snapshots_verify);
    return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon snapshots %s", call->verb->usage);
}

const struct verb verb_snapshots = {
    .name = "snapshots",
    .usage = "[list [--json] | remove SNAPSHOT... | verify SNAPSHOT...]",
    .summary = "list, remove or verify snapshots",
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .max_operands = SIZE_MAX,
    .run = run_snapshots,
};
