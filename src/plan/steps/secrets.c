#include "plan/steps/secrets.h"

#include "plan/steps/secret_trust.h"

#include <string.h>

static int allow_host(cordon_policy *policy, const struct host_pattern *host, cordon_error *error)
{
    char name[sizeof("*.") + HOST_NAME_SIZE];
    char rule[sizeof("*.") + ENDPOINT_TEXT_SIZE];
    if (host->kind == HOST_NAME && text_equal(host->name, "localhost"))
        return cordon_policy_set(policy, "host_port", text_decimal(host->port, rule), error);
    if (host->kind == HOST_RANGE)
        endpoint_format(address_format(&host->range.first, name), host->port, rule);
    else
        text_print(rule, sizeof(rule), "%s%s:%u", host->kind == HOST_SUFFIX ? "*." : "", host->name, host->port);
    return cordon_policy_set(policy, "allow_host", rule, error);
}

static int read_secret(struct plan *plan, const char *stated, cordon_error *error)
{
    struct secret_rule rule;
    int status = secret_rule_parse(stated, &rule, error);
    if (status < 0 || (status = allow_host(plan->policy, &rule.host, error)) < 0)
        return status;
    const char *value = getenv(rule.name);
    if (value && value[0])
        return secret_list_add(&plan->secrets, rule.name, value, &rule.host, false, error) ? 0 : -error->code;
    if (rule.optional)
        return 0;
    return fail(error, CORDON_ERROR_INVALID, "--secret %s: the variable %s is %s; export it with the secret's value",
                stated, rule.name, value ? "empty" : "not set");
}

/* `triple` is a host, a name and a value. */
static int read_given(struct secret_list *secrets, char *const *triple, bool is_header, cordon_error *error)
{
    struct host_pattern host;
    int status = secret_host_parse(triple[0], &host, error);
    if (status < 0)
        return status;
    if (is_header)
        return secret_list_add_header(secrets, triple[1], triple[2], &host, error);
    return secret_list_add(secrets, triple[1], triple[2], &host, false, error) ? 0 : -error->code;
}

int secrets_read(struct planner *planner, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < planner->policy->secret.count; i++)
        status = read_secret(planner->plan, planner->policy->secret.items[i], error);
    for (size_t i = 0; status == 0 && i + 2 < planner->policy->given_secrets.count; i += 3)
        status = read_given(&planner->plan->secrets, planner->policy->given_secrets.items + i, false, error);
    for (size_t i = 0; status == 0 && i + 2 < planner->policy->headers.count; i += 3)
        status = read_given(&planner->plan->secrets, planner->policy->headers.items + i, true, error);
    return status;
}

static void assign_placeholders(struct plan *plan)
{
    for (const struct secret *secret = plan->secrets.items; secret < plan->secrets.items + plan->secrets.count;
         secret++)
        if (text_equal(getenv(secret->name), secret->value))
            environment_set(&plan->stated_env, secret->name, secret->placeholder);
}

int secrets_conceal(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    if (!secret_list_is_used(&plan->secrets))
        return 0;
    secret_list_conceal_all(&plan->secrets, &plan->env);
    secret_list_conceal_all(&plan->secrets, &plan->stated_env);
    for (struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_FILE && secret_list_conceal(&plan->secrets, &entry->source) < 0)
            return fail_memory(error);
    assign_placeholders(plan);
    return secret_trust_prepare(planner, error);
}
