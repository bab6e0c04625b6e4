#include "fleet/status/host_fit.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/local/explain.h"
#include "fleet/serve/local_policy.h"
#include "fleet/status/state_inventory.h"
#include "fleet/wire/query_format.h"
#include "policy/policy.h"
#include "policy/ssh_hosts.h"

/* Only what bears on the walls. No variable, input or path of the caller's goes to a host that may not be chosen. */
static const char *const relevant_keys[] = {
    "mode",       "tier",      "provider", "image",      "home",      "allow_command", "device", "net",
    "allow_host", "deny_host", "resolve",  "host_port",  "publish",   "memory",        "cpus",   "pids",
    "open_files", "cpu_time",  "timeout",  "max_output", "build_net", "energy",        "disk",   "best_effort_limits",
};

json_t *host_fit_request(const cordon_policy *policy, const struct isolation *isolation)
{
    AUTO_JSON json_t *stated = policy_json(policy);
    AUTO_JSON json_t *options = json_object();
    for (size_t i = 0; stated && i < COUNT_OF(relevant_keys); i++) {
        json_t *value = json_object_get(stated, relevant_keys[i]);
        if (value && !json_is_null(value) && json_object_set(options, relevant_keys[i], value) < 0)
            return NULL;
    }
    /* Whether a host can run a stack does not depend on the file, which is read when the stack is made. */
    if (!stated || (policy->compose && json_object_set_new(options, "compose", json_string(".")) < 0))
        return NULL;
    return json_pack("{ss sO s[iii]}", "ask", "fit", "options", options, QUERY_KEY_ISOLATION, isolation->mode,
                     isolation->tier, isolation->floor);
}

static int set_option(cordon_policy *policy, const char *key, const json_t *value, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < json_array_size(value); i++)
        status = set_option(policy, key, json_array_get(value, i), error);
    if (json_is_array(value))
        return status;
    AUTO_FREE char *number = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    const char *text = json_is_string(value) ? json_string_value(value) : number;
    return text ? cordon_policy_set(policy, key, text, error) : fail_memory(error);
}

static int tighten(cordon_policy *policy, json_t *isolation, cordon_error *error)
{
    int mode = 0;
    int tier = 0;
    int floor = 0;
    if (json_unpack(isolation, "[iii]", &mode, &tier, &floor) < 0 || (unsigned)mode > MODE_DISABLED ||
        (unsigned)tier > TIER_VM || (unsigned)floor > TIER_VM)
        return fail(error, CORDON_ERROR_PROTOCOL, "the caller's mode or tier is malformed");
    return local_policy_tighten(policy, &(struct isolation){ mode, tier, floor }, error);
}

static json_t *plan_for(const json_t *request, cordon_error *error)
{
    const char *key;
    json_t *value;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy || cordon_policy_set(policy, "empty_workspace", "true", error) < 0 ||
        cordon_policy_set(policy, "on", HOST_LOCAL, error) < 0)
        return NULL;
    json_object_foreach (json_object_get(request, "options"), key, value)
        if (set_option(policy, key, value, error) < 0)
            return NULL;
    if (tighten(policy, json_object_get(request, QUERY_KEY_ISOLATION), error) < 0)
        return NULL;
    return local_explain(policy, NULL, error);
}

json_t *host_fit_reply(const json_t *request, cordon_error *error)
{
    AUTO_INVENTORY inventory = NO_INVENTORY;
    cordon_error refusal = { .message = "out of memory" };
    if (inventory_take(&inventory, (const struct inventory_source *const[]){ &source_sandboxes, NULL }, request,
                       error) < 0)
        return NULL;
    if (json_array_size(inventory.problems)) {
        error_set(error, CORDON_ERROR_SYSTEM, "%s", json_string_value(json_array_get(inventory.problems, 0)));
        return NULL;
    }
    AUTO_JSON json_t *plan = plan_for(request, &refusal);
    return json_pack("{sI so sO? sO? sO? so}", "sandboxes", state_inventory_count_live(&inventory), "refusal",
                     json_text(plan ? NULL : refusal.message), "mode", json_object_get(plan, "mode"), "tier",
                     json_object_get(plan, "tier"), "provider", json_object_get(plan, "provider"), "missing",
                     plan ? json_incref(json_object_get(plan, "missing")) : json_array());
}
