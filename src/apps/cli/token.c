#include "apps/cli/cli.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/profile_catalogue.h"
#include "store/tokens.h"

#include <stdio.h>
#include <string.h>

static int read_profiles(struct call *call, struct strings *profiles)
{
    call_flag_values(call, "profile", profiles);
    for (size_t i = 0; i < profiles->count; i++) {
        AUTO_PROFILE struct profile *profile = NULL;
        int status = profile_find(profiles->items[i], &profile, &call->error);
        if (status < 0)
            return status;
        if (!text_equal(profile->id, profiles->items[i]))
            return fail(&call->error, CORDON_ERROR_INVALID, "a token takes a profile's name alone: write '%s'",
                        profile->id);
    }
    if (profiles->count == 0)
        strings_add(profiles, ANY_PROFILE);
    return profiles->failed ? fail_memory(&call->error) : 0;
}

static int read_terms(struct call *call, struct token_terms *terms)
{
    const char *actor = call_flag(call, "actor");
    const char *quota = call_flag(call, "quota");
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(&call->error);
    int status =
        policy ? cordon_policy_set(policy, "actor", actor ? actor : "agt", &call->error) : -CORDON_ERROR_SYSTEM;
    if (status < 0)
        return status;
    terms->actor = actor_name(policy->actor);
    terms->for_e2b = call_flag(call, "e2b") != NULL;
    terms->quota = TOKEN_DEFAULT_QUOTA;
    if (quota && (status = parse_count(quota, &terms->quota, &call->error)) < 0)
        error_prefix(&call->error, "--quota");
    return status;
}

static int create(struct call *call, const char *name)
{
    AUTO(strings_free) struct strings profiles = { 0 };
    struct token_terms terms = { .name = name, .profiles = &profiles };
    char secret[TOKEN_SECRET_SIZE];
    int status = read_terms(call, &terms);
    if (status < 0 || (status = read_profiles(call, &profiles)) < 0 ||
        (status = token_create(&terms, secret, &call->error)) < 0)
        return status;
    if (!call_flag(call, "json")) {
        puts(secret);
        return 0;
    }
    AUTO_FREE char *report = json_finish(json_pack("{si ss ss ss so sI}", "schema_version", SCHEMA_VERSION, "name",
                                                   name, "token", secret, "actor", terms.actor, "profiles",
                                                   json_texts(&profiles), "quota", (json_int_t)terms.quota),
                                         &call->error);
    return print_json(call, report);
}

static void add_row(struct table *table, const json_t *token)
{
    AUTO(buffer_free) struct buffer profiles = { 0 };
    char quota[QUANTITY_TEXT_SIZE];
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(token, "profiles"), index, name)
        buffer_add_format(&profiles, "%s%s", index ? "," : "", json_is_string(name) ? json_string_value(name) : "?");
    text_print(quota, sizeof(quota), "%" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(token, "quota")));
    table_add(table, json_member_text(token, "name"), json_member_text(token, "actor"), quota, profiles.data,
              json_member_text(token, "created_at"));
}

static int list(struct call *call)
{
    AUTO_JSON json_t *tokens = token_list(&call->error);
    if (!tokens)
        return -call->error.code;
    if (call_flag(call, "json")) {
        AUTO_FREE char *report = json_finish(json_incref(tokens), &call->error);
        return print_json(call, report);
    }
    struct table table = { .columns = 5 };
    size_t index;
    json_t *token;
    table_add(&table, "NAME", "ACTOR", "QUOTA", "PROFILES", "CREATED");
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
        return token_revoke(name, &call->error);
    return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon token %s", call->verb->usage);
}

static const struct flag token_flags[] = {
    { "actor", "ACTOR", "agt (the default), atm, or adm for an operator, who sees every sandbox" },
    { "profile", "NAME", "a profile that it may use; repeatable, and by default any" },
    { "quota", "N", "how many live sandboxes it may have; by default 128" },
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
