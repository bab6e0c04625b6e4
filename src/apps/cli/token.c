/* The verb token. */
#include "api/tenant.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"

#include <stdio.h>
#include <string.h>

static int create(struct call *call, const char *name)
{
    AUTO(strings_free) struct strings profiles = { 0 };
    call_flag_values(call, "profile", &profiles);
    if (profiles.failed)
        return fail_memory(&call->error);
    const struct tenant_terms terms = { .name = name,
                                        .actor = call_flag(call, "actor"),
                                        .quota = call_flag(call, "quota"),
                                        .storage = call_flag(call, "storage"),
                                        .profiles = &profiles,
                                        .for_e2b = call_flag(call, "e2b") != NULL };
    AUTO_JSON json_t *report = tenant_add(&terms, &call->error);
    if (!report || call_flag(call, "json"))
        return print_report(call, report);
    puts(json_member_text(report, "token"));
    return 0;
}

static void add_row(struct table *table, const json_t *token)
{
    AUTO(buffer_free) struct buffer profiles = { 0 };
    char quota[QUANTITY_TEXT_SIZE];
    char storage[QUANTITY_TEXT_SIZE];
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(token, "profiles"), index, name)
        buffer_add_format(&profiles, "%s%s", index ? "," : "", json_is_string(name) ? json_string_value(name) : "?");
    text_print(quota, sizeof(quota), "%" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(token, "quota")));
    format_size((uint64_t)json_integer_value(json_object_get(token, "storage_bytes")), storage);
    table_add(table, json_member_text(token, "name"), json_member_text(token, "actor"), quota, storage, profiles.data,
              json_member_text(token, "created_at"));
}

static int list(struct call *call)
{
    AUTO_JSON json_t *tokens = tenant_list(&call->error);
    if (!tokens || call_flag(call, "json"))
        return print_report(call, tokens);
    struct table table = { .columns = 6 };
    size_t index;
    json_t *token;
    table_add(&table, "NAME", "ACTOR", "QUOTA", "STORAGE", "PROFILES", "CREATED");
    json_array_foreach (tokens, index, token)
        add_row(&table, token);
    table_print(&table);
    return 0;
}

static int run_token(struct call *call)
{
    const char *action = call->operands.items[0];
    const char *name = call->operands.items[1];
    if (text_equal(action, "create") && name)
        return create(call, name);
    for (size_t i = 0; i < call->flags.count; i++)
        if (!text_equal(action, "create") && !text_after(call->flags.items[i], "json="))
            return fail(&call->error, CORDON_ERROR_INVALID, "--%.*s is for `cordon token create`",
                        (int)strcspn(call->flags.items[i], "="), call->flags.items[i]);
    if (text_equal(action, "list") && !name)
        return list(call);
    if (text_equal(action, "revoke") && name)
        return tenant_revoke(name, &call->error);
    return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon token %s", call->verb->usage);
}

static const struct flag token_flags[] = {
    { "actor", "ACTOR", "agt (the default), atm, or adm for an operator, who sees every sandbox" },
    { "profile", "NAME", "a profile that it may use; repeatable, and by default any" },
    { "quota", "N", "how many live sandboxes it may have; by default 128" },
    { "storage", "SIZE", "the space for its snapshots, volumes and templates; by default 20G" },
    { "e2b", NULL, "make it in the form that E2B clients expect" },
    FLAG_JSON,
    { 0 },
};

const struct verb verb_token = {
    .name = "token",
    .usage = "create NAME | list | revoke NAME",
    .summary = "manage the server's tokens",
    .flags = token_flags,
    .min_operands = 1,
    .max_operands = 2,
    .run = run_token,
};
