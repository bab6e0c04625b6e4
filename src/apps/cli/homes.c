/* The verb homes. */
#include "api/homes.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"

static int list(struct call *call)
{
    AUTO_JSON json_t *homes = homes_list(&call->error);
    if (!homes || call_flag(call, "json"))
        return print_report(call, homes);
    struct table table = { .columns = 7 };
    size_t index;
    json_t *home;
    table_add(&table, "ID", "NAME", "STATE", "SIZE", "CACHES", "LAST USED", "WORKSPACE");
    json_array_foreach (homes, index, home)
        table_add(&table, json_member_text(home, "id"), json_member_text(home, "name"),
                  json_is_true(json_object_get(home, "in_use")) ? "in use" : "free",
                  cell_bytes(json_object_get(home, "home_bytes")).text,
                  cell_bytes(json_object_get(home, "cache_bytes")).text, json_member_text(home, "last_used_at"),
                  json_member_text(home, "workspace"));
    table_print(&table);
    return 0;
}

static int run_homes(struct call *call)
{
    const char *action = call->operands.count ? call->operands.items[0] : "list";
    const char *workspace = call_flag(call, "workspace");
    if (text_equal(action, "list") && call->operands.count < 2 && !workspace)
        return list(call);
    if (text_equal(action, "remove") && call->operands.count == 2 && !call_flag(call, "json"))
        return homes_remove(call->operands.items[1], workspace, &call->error);
    return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon homes %s", call->verb->usage);
}

const struct verb verb_homes = {
    .name = "homes",
    .usage = "[list [--json] | remove NAME|ID [--workspace DIR]]",
    .summary = "list or remove the homes that --keep-home has kept",
    .flags = (const struct flag[]){ { "workspace", "DIR", "remove that workspace's home, and not this one's" },
                                    FLAG_JSON,
                                    { 0 } },
    .max_operands = 2,
    .run = run_homes,
};
