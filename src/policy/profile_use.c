#include "policy/profile_use.h"

#include "base/scope.h"
#include "base/units.h"
#include "base/words.h"
#include "policy/config.h"
#include "policy/isolation.h"

#include <string.h>

static int check_declared(const struct profile *profile, const char *assignment, cordon_error *error)
{
    AUTO_FREE char *name = strndup(assignment, strcspn(assignment, "="));
    if (!name)
        return fail_memory(error);
    if (!profile)
        return fail(error, CORDON_ERROR_INVALID, "the input '%.64s' needs a profile that declares it", name);
    struct nearest nearest = { .typed = name };
    for (size_t i = 0; i < profile->input_count; i++) {
        if (text_equal(profile->inputs[i].name, name))
            return 0;
        nearest_offer(&nearest, profile->inputs[i].name);
    }
    fail_unknown(error, "input", &nearest);
    error_prefix(error, "profile '%s'", profile->id);
    return -CORDON_ERROR_INVALID;
}

int profile_inputs(const struct profile *profile, const struct strings *given, struct strings *variables,
                   cordon_error *error)
{
    for (size_t i = 0; i < given->count; i++) {
        int status = check_declared(profile, given->items[i], error);
        if (status < 0)
            return status;
    }
    for (size_t i = 0; profile && i < profile->input_count; i++) {
        const struct profile_input *input = &profile->inputs[i];
        const char *text = strings_value(given, input->name);
        const char *value = input->default_value;
        if (!text && input->required)
            return fail(error, CORDON_ERROR_INVALID, "the profile '%s' needs the input '%s': give --input %s=VALUE",
                        profile->id, input->name, input->name);
        if (text && input_check(input, text, &value, error) < 0) {
            error_prefix(error, "input '%s'", input->name);
            return -CORDON_ERROR_INVALID;
        }
        if (value)
            strings_add_format(variables, "%s=%s", input->variable, value);
    }
    return variables->failed ? fail_memory(error) : 0;
}

int profile_arguments(const struct strings *command, const struct strings *variables, struct strings *argv,
                      cordon_error *error)
{
    for (size_t i = 0; i < command->count; i++) {
        const char *word = command->items[i];
        bool is_shell_text = i == 2 && text_equal(command->items[0], "/bin/sh") && text_equal(command->items[1], "-ec");
        if (!is_shell_text && text_after(word, "$" INPUT_VARIABLE_PREFIX) && is_identifier(word + 1, strlen(word + 1)))
            word = strings_value(variables, word + 1);
        strings_add(argv, word ? word : "");
    }
    return argv->failed ? fail_memory(error) : 0;
}

int profile_choose_ttl(const struct profile *profile, uint64_t requested_ms, uint64_t *ttl_ms, cordon_error *error)
{
    char requested[QUANTITY_TEXT_SIZE];
    char most[QUANTITY_TEXT_SIZE];
    uint64_t max_ms = profile && profile->ttl.max_ms ? profile->ttl.max_ms : UINT64_MAX;
    uint64_t default_ms = profile && profile->ttl.default_ms ? profile->ttl.default_ms : DEFAULT_TTL_MS;
    if (profile && requested_ms > max_ms)
        return fail(error, CORDON_ERROR_INVALID, "a TTL of %s is above the maximum of %s that the profile '%s' allows",
                    format_duration(requested_ms, requested), format_duration(max_ms, most), profile->id);
    if (requested_ms)
        *ttl_ms = requested_ms;
    else
        *ttl_ms = default_ms < max_ms ? default_ms : max_ms;
    return 0;
}

int profile_check_usable(const struct profile *profile, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    int status = policy ? profile_apply(profile, policy, error) : -CORDON_ERROR_SYSTEM;
    if (status < 0)
        return status;
    struct config lenient = { .mode = MODE_PERMISSIVE, .mode_stated = !policy_states(policy, "mode") };
    struct isolation isolation;
    status = isolation_resolve(policy, &lenient, &isolation, error);
    if (status < 0)
        error_prefix(error, "%s", profile->document.name);
    return status;
}
