#include "sandbox/checkpoint/fixed_options.h"

#include "base/scope.h"
#include "base/text.h"
#include "policy/option.h"

#include <inttypes.h>
#include <string.h>

/* Those that the keeper or the gate applies, from outside. An option that is not listed is fixed. */
static bool may_change(const char *key)
{
    static const char *const keys[] = {
        "policy",     "profile", "from",       "mode",      "tier",      "provider",        "stage",   "stage_method",
        "cwd",        "env",     "allow_host", "deny_host", "resolve",   "host_port",       "publish", "secret",
        "cpu_time",   "timeout", "max_output", "result",    "receipt",   "label",           "name",    "ttl",
        "auto_pause", "actor",   "on",         "input",     "workspace", "empty_workspace",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_equal(keys[i], key))
            return true;
    return false;
}

static void describe_list(const char *key, const struct strings *list, struct strings *facts)
{
    for (size_t i = 0; i < list->count; i++)
        strings_add_format(facts, "%s=%s", key, list->items[i]);
}

/* Each is KEY=VALUE. A default makes none, so that an option of a later release changes nothing. */
static void describe(const struct plan *plan, struct strings *facts)
{
    const cordon_policy *policy = plan->policy;
    for (const struct policy_option *option = policy_options; option->key; option++) {
        const void *field = may_change(option->key) ? NULL : option_field(policy, option);
        if (field && option->type == OPTION_LIST)
            describe_list(option->key, field, facts);
        else if (field && option->type == OPTION_TEXT && *(char *const *)field)
            strings_add_format(facts, "%s=%s", option->key, *(char *const *)field);
        else if (field && option->type != OPTION_TEXT && option_number(policy, option) != option->initial)
            strings_add_format(facts, "%s=%" PRIu64, option->key, option_number(policy, option));
    }
    describe_list("volumes", &policy->volumes, facts);
    strings_add_format(facts, "workspace=%d %s", plan->workspace_is_empty, plan->workspace);
    strings_add_format(facts, "workspace=with %s", plan->repository ? plan->repository : "no other folder");
    strings_add_format(facts, "user=%u %u %s", plan->uid, plan->gid, plan->home);
}

/* The authority that the machine's programs trust can vouch for these alone. */
static void list_secret_hosts(const struct secret_list *secrets, struct strings *hosts)
{
    char address[ADDRESS_TEXT_SIZE];
    for (const struct secret *secret = secrets->items; secret < secrets->items + secrets->count; secret++)
        strings_add(hosts, secret->host.kind == HOST_RANGE ? address_format(&secret->host.range.first, address)
                                                           : secret->host.name);
}

void fixed_options_put(const struct plan *plan, struct buffer *out)
{
    AUTO(strings_free) struct strings facts = { 0 };
    AUTO(strings_free) struct strings hosts = { 0 };
    AUTO(strings_free) struct strings placeholders = { 0 };
    describe(plan, &facts);
    list_secret_hosts(&plan->secrets, &hosts);
    for (size_t i = 0; i < plan->secrets.count; i++)
        strings_add_format(&placeholders, "%s=%s", plan->secrets.items[i].name, plan->secrets.items[i].placeholder);
    buffer_put_strings(out, &facts);
    buffer_put_strings(out, &hosts);
    buffer_put_strings(out, &placeholders);
    out->failed |= facts.failed || hosts.failed || placeholders.failed;
}

static const char *first_missing(const struct strings *wanted, const struct strings *list)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!strings_contain(list, wanted->items[i]))
            return wanted->items[i];
    return NULL;
}

static int check_facts(const struct plan *plan, struct cursor *saved, cordon_error *error)
{
    AUTO(strings_free) struct strings before = { 0 };
    AUTO(strings_free) struct strings now = { 0 };
    cursor_strings(saved, &before);
    describe(plan, &now);
    if (before.failed || now.failed)
        return fail_memory(error);
    const char *fact = first_missing(&now, &before);
    if (fact || (fact = first_missing(&before, &now)))
        return fail(error, CORDON_ERROR_REFUSED,
                    "'%.*s' differs from the snapshot's, and its machine is running already: leave that as it was, or "
                    "create a sandbox without the snapshot",
                    (int)strcspn(fact, "="), fact);
    return 0;
}

static int check_secret_hosts(const struct plan *plan, struct cursor *saved, cordon_error *error)
{
    AUTO(strings_free) struct strings before = { 0 };
    AUTO(strings_free) struct strings now = { 0 };
    cursor_strings(saved, &before);
    list_secret_hosts(&plan->secrets, &now);
    const char *host = first_missing(&now, &before);
    if (host)
        return fail(error, CORDON_ERROR_REFUSED,
                    "the snapshot's machine was started with no secret for %s, so its programs would not trust the "
                    "connection: create a sandbox without the snapshot",
                    host);
    return 0;
}

/* A placeholder is as long as its value. */
static void note_other_placeholders(struct plan *plan, struct cursor *saved)
{
    AUTO(strings_free) struct strings before = { 0 };
    cursor_strings(saved, &before);
    for (const struct secret *secret = plan->secrets.items; secret < plan->secrets.items + plan->secrets.count;
         secret++) {
        AUTO_FREE char *now = text_format("%s=%s", secret->name, secret->placeholder);
        if (now && strings_value(&before, secret->name) && !strings_contain(&before, now))
            strings_add_format(&plan->notices,
                               "the secret %s has another length than at the snapshot: programs that run already hold "
                               "its old placeholder, so start them again",
                               secret->name);
    }
}

int fixed_options_check(struct plan *plan, struct cursor *saved, cordon_error *error)
{
    int status = check_facts(plan, saved, error);
    if (status < 0 || (status = check_secret_hosts(plan, saved, error)) < 0)
        return status;
    note_other_placeholders(plan, saved);
    return 0;
}
