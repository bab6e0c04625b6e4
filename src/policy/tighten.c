#include "policy/tighten.h"

#include "base/scope.h"
#include "policy/default_limits.h"
#include "policy/profile.h"
#include "policy/secret_rule.h"
#include "policy/setting.h"
#include "policy/tier.h"

#include <fnmatch.h>
#include <string.h>

/* Limits that hold although the policy is silent: stating a higher one would loosen it. */
static uint64_t unstated_limit(const cordon_policy *policy, const char *key)
{
    uint64_t disk_bytes = policy->limits.memory_bytes ? policy->limits.memory_bytes : default_disk_bytes();
    const struct {
        const char *key;
        uint64_t local, in_image;
    } limits[] = {
        { "pids", default_pids(), IMAGE_PIDS },   { "memory", default_memory_bytes(), IMAGE_MEMORY_BYTES },
        { "cpus", UINT64_MAX, IMAGE_MILLI_CPUS }, { "open_files", 1024, 1024 },
        { "disk", disk_bytes, disk_bytes },
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (text_equal(key, limits[i].key))
            return policy_tier(policy) >= TIER_CONTAINER ? limits[i].in_image : limits[i].local;
    return UINT64_MAX;
}

static uint64_t number_in_force(const cordon_policy *policy, const struct policy_option *option)
{
    if (text_equal(option->key, "tier"))
        return policy_tier(policy);
    uint64_t number = option_number(policy, option);
    return number || option->type != OPTION_QUANTITY ? number : unstated_limit(policy, option->key);
}

static int check_stricter(const cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    const struct policy_option *option = setting->option;
    char text[QUANTITY_TEXT_SIZE];
    uint64_t asked;
    uint64_t now = number_in_force(policy, option);
    if (option_parse_number(option, setting->value, &asked, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (option->remote == REMOTE_LOWER ? asked <= now : asked >= now)
        return 0;
    const char *allowed = option->choices ? option->choices[now] : now ? "true" : "false";
    return fail(error, CORDON_ERROR_REFUSED, "'%.64s' allows more than the profile's %s", setting->value,
                option->quantity ? option_format(option, now, text) : allowed);
}

static int add_value(cordon_policy *policy, const struct policy_option *option, const char *value, cordon_error *error)
{
    struct setting setting = { option, value, LAYER_CALLER };
    if (option->remote == REMOTE_LOWER || option->remote == REMOTE_HIGHER) {
        int status = check_stricter(policy, &setting, error);
        if (status < 0)
            return status;
    }
    if (option->remote == REMOTE_LITERAL && !strchr(value, '='))
        return fail(error, CORDON_ERROR_REFUSED, "write NAME=VALUE: the host's own variables cannot be asked for");
    if (option->remote == REMOTE_RELATIVE) {
        if (!path_stays_inside(value))
            return fail(error, CORDON_ERROR_REFUSED, "'%.200s' is not a relative path within the workspace", value);
        /* As in a file, it starts from the workspace and not from this process's directory. */
        setting.layer = LAYER_FILE;
    }
    return setting_apply(policy, &setting, error);
}

static bool has_secret_named(const struct strings *secrets, const char *name)
{
    struct secret_rule rule;
    for (size_t i = 0; i < secrets->count; i++)
        if (secret_rule_parse(secrets->items[i], &rule, NULL) == 0 && text_equal(rule.name, name))
            return true;
    return false;
}

/* A variable that is passed holds a placeholder only for as long as it is a secret. */
static int check_dropped_secrets(const cordon_policy *policy, const struct strings *kept, cordon_error *error)
{
    struct secret_rule rule;
    for (size_t i = 0; i < policy->secret.count; i++) {
        if (secret_rule_parse(policy->secret.items[i], &rule, NULL) < 0 || has_secret_named(kept, rule.name))
            continue;
        for (size_t j = 0; j < policy->env.count; j++)
            if (fnmatch(policy->env.items[j], rule.name, 0) == 0)
                return fail(error, CORDON_ERROR_REFUSED, "%s cannot be dropped, since the profile's env passes it",
                            rule.name);
    }
    return 0;
}

/* Of the allow-lists, only this one allows everything until it is stated. */
static bool is_open(const cordon_policy *policy, const struct policy_option *option)
{
    return option_field(policy, option) == &policy->allow_command && !policy_states(policy, option->key);
}

static int narrow(cordon_policy *policy, const struct policy_option *option, const struct strings *values,
                  cordon_error *error)
{
    struct strings *list = option_field(policy, option);
    bool takes_any = is_open(policy, option);
    for (size_t i = 0; i < values->count; i++) {
        const char *value = values->items[i];
        if (value[0] && (takes_any ? strchr(value, '/') != NULL : !strings_contain(list, value)))
            return fail(error, CORDON_ERROR_REFUSED, "'%.200s' is not %s", value,
                        takes_any ? "a program's bare name" : "among the profile's entries");
    }
    if (list == &policy->secret && check_dropped_secrets(policy, values, error) < 0)
        return -CORDON_ERROR_REFUSED;
    strings_free(list);
    policy->provenance[option - policy_options] = (struct provenance){ .layers = 1U << LAYER_CALLER };
    int status = 0;
    for (size_t i = 0; status == 0 && i < values->count; i++)
        status = setting_apply(policy, &(struct setting){ option, values->items[i], LAYER_CALLER }, error);
    return status;
}

static int tighten(cordon_policy *policy, const char *key, const struct strings *values, cordon_error *error)
{
    const struct policy_option *option = option_find(key, error);
    if (!option)
        return -CORDON_ERROR_INVALID;
    int status = values->failed ? fail_memory(error) : 0;
    if (option->remote == REMOTE_NEVER)
        status = fail(error, CORDON_ERROR_REFUSED, "only the profile can state this");
    else if (option->type != OPTION_LIST && values->count != 1)
        status = fail(error, CORDON_ERROR_INVALID, "expected a single value");
    else if (status == 0 && option->remote == REMOTE_NARROWER)
        status = narrow(policy, option, values, error);
    else
        for (size_t i = 0; status == 0 && i < values->count; i++)
            status = add_value(policy, option, values->items[i], error);
    if (status < 0)
        error_prefix(error, "%s", key);
    return status;
}

int policy_tighten(cordon_policy *policy, const char *key, const char *value, cordon_error *error)
{
    AUTO(strings_free) struct strings values = { 0 };
    strings_add(&values, value);
    return tighten(policy, key, &values, error);
}

/* `name` is the key of a NAME=VALUE pair, or NULL. */
static bool add_scalar(struct strings *values, const char *name, const json_t *value)
{
    const char *text = json_string_value(value);
    AUTO_FREE char *printed = NULL;
    if (json_is_number(value) || json_is_boolean(value))
        text = printed = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!text || (!printed && strlen(text) != json_string_length(value)) || (name && strchr(name, '=')) ||
        values->count >= OPTION_MAX_ENTRIES)
        return false;
    strings_add_format(values, "%s%s%s", name ? name : "", name ? "=" : "", text);
    return true;
}

static bool add_values(struct strings *values, const struct policy_option *option, json_t *value)
{
    const char *name;
    size_t index;
    json_t *item;
    if (json_is_object(value) && (option->traits & TRAIT_PAIRS)) {
        json_object_foreach (value, name, item)
            if (!add_scalar(values, name, item))
                return false;
        return true;
    }
    json_array_foreach (value, index, item)
        if (!add_scalar(values, NULL, item))
            return false;
    return json_is_array(value) || (json_is_null(value) && (option->traits & TRAIT_ALLOW_LIST)) ||
           add_scalar(values, NULL, value);
}

int policy_tighten_json(cordon_policy *policy, const json_t *options, cordon_error *error)
{
    const char *key;
    json_t *value;
    if (!json_is_object(options))
        return fail(error, CORDON_ERROR_INVALID, "the options must be a JSON object");
    json_object_foreach ((json_t *)options, key, value) {
        AUTO(strings_free) struct strings values = { 0 };
        const struct policy_option *option = option_find(key, error);
        if (!option)
            return -CORDON_ERROR_INVALID;
        if (!add_values(&values, option, value))
            return fail(error, CORDON_ERROR_INVALID,
                        "%s: expected text with no NUL, a number, true or false, or a list of up to %d of them", key,
                        OPTION_MAX_ENTRIES);
        int status = tighten(policy, key, &values, error);
        if (status < 0)
            return status;
    }
    return 0;
}

static void repeat_number(cordon_policy *policy, const struct policy_option *option, uint64_t number)
{
    uint64_t now = number_in_force(policy, option);
    if ((option->remote == REMOTE_LOWER && number > now) || (option->remote == REMOTE_HIGHER && number < now))
        return;
    option_store_number(policy, option, number);
    setting_mark_stated(policy, option, LAYER_CALLER);
}

/* What the profile no longer allows is dropped. */
static int repeat_list(cordon_policy *policy, const cordon_policy *earlier, const struct policy_option *option,
                       cordon_error *error)
{
    AUTO(strings_free) struct strings values = { 0 };
    const struct strings *before = option_field(earlier, option);
    const struct strings *now = option_field(policy, option);
    bool takes_any = option->remote != REMOTE_NARROWER || is_open(policy, option);
    for (size_t i = earlier->provenance[option - policy_options].entries[LAYER_PROFILE]; i < before->count; i++)
        if (takes_any || strings_contain(now, before->items[i]))
            strings_add(&values, before->items[i]);
    return tighten(policy, option->key, &values, error);
}

int policy_tighten_like(cordon_policy *policy, const cordon_policy *earlier, cordon_error *error)
{
    int status = 0;
    for (const struct policy_option *option = policy_options; status == 0 && option->key; option++) {
        if (option->remote == REMOTE_NEVER || !policy_states_beyond_profile(earlier, option->key))
            continue;
        if (option->type == OPTION_LIST)
            status = repeat_list(policy, earlier, option, error);
        else if (option->type == OPTION_TEXT)
            status = policy_tighten(policy, option->key, *(char **)option_field(earlier, option), error);
        else
            repeat_number(policy, option, option_number(earlier, option));
    }
    return status;
}
