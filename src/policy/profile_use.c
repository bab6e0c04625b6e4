#include "policy/profile_apply.h"

#include "base/scope.h"
#include "base/units.h"
#include "policy/config.h"
#include "policy/words.h"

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

int profile_settle_ttl(const struct profile *profile, uint64_t requested_ms, uint64_t *ttl_ms, cordon_error *error)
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

static json_t *milliseconds_json(uint64_t ms)
{
    return ms ? json_integer((json_int_t)ms) : json_null();
}

static json_t *inputs_json(const struct profile *profile)
{
    AUTO_JSON json_t *inputs = json_array();
    for (size_t i = 0; i < profile->input_count; i++) {
        const struct profile_input *input = &profile->inputs[i];
        json_t *entry =
            json_pack("{ss ss sb ss? ss? so ss}", "name", input->name, "type", input_type_names[input->type],
                      "required", input->required, "default", input->default_value, "description", input->description,
                      "choices", json_texts(&input->choices), "variable", input->variable);
        if (json_array_append_new(inputs, entry) < 0)
            return NULL;
    }
    return take_pointer(&inputs);
}

static json_t *commands_json(const struct profile_commands *commands)
{
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < commands->count; i++)
        if (json_array_append_new(list, json_texts(&commands->items[i])) < 0)
            return NULL;
    return json_pack("{sO so}", "commands", list, "timeout_ms", milliseconds_json(commands->timeout_ms));
}

static json_t *readiness_json(const struct profile *profile)
{
    if (profile->readiness.count == 0)
        return json_null();
    return json_pack("{so so so}", "command", json_texts(&profile->readiness.items[0]), "timeout_ms",
                     milliseconds_json(profile->readiness.timeout_ms), "interval_ms",
                     milliseconds_json(profile->readiness_interval_ms));
}

static json_t *own_policy_json(const struct profile *profile)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(NULL);
    json_t *options = policy && profile_apply(profile, policy, NULL) == 0 ? policy_json(policy) : NULL;
    json_object_del(options, "schema_version");
    return options;
}

json_t *profile_json(const struct profile *profile)
{
    json_t *ttl = json_pack("{so so so}", "default_ms", milliseconds_json(profile->ttl.default_ms), "max_ms",
                            milliseconds_json(profile->ttl.max_ms), "idle_ms", milliseconds_json(profile->ttl.idle_ms));
    json_t *placement =
        json_pack("{so so}", "prefer", json_texts(&profile->prefer), "fallback", json_texts(&profile->fallback));
    return json_pack("{si ss ss ss? so so so so so so so so so}", "schema_version", SCHEMA_VERSION, "id", profile->id,
                     "version", profile->version, "description", profile->description, "path", json_text(profile->path),
                     "policy", own_policy_json(profile), "inputs", inputs_json(profile), "setup",
                     commands_json(&profile->setup), "readiness", readiness_json(profile), "teardown",
                     commands_json(&profile->teardown), "outputs", json_texts(&profile->outputs), "ttl", ttl,
                     "placement", placement);
}

static json_t *entry_json(const struct catalogue_entry *entry)
{
    static const char *const sources[] = { "user", "system", "built_in" };
    AUTO_JSON json_t *report =
        entry->profile ? profile_json(entry->profile)
                       : json_pack("{si so so so}", "schema_version", SCHEMA_VERSION, "id", json_text(entry->id),
                                   "path", json_text(entry->path), "error", json_text(entry->problem));
    return json_object_set_new(report, "source", json_string(sources[entry->place])) < 0 ? NULL : take_pointer(&report);
}

json_t *profiles_json(cordon_error *error)
{
    AUTO(catalogue_free) struct catalogue catalogue = { 0 };
    if (catalogue_load(&catalogue, error) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < catalogue.count; i++) {
        if (json_array_append_new(list, entry_json(&catalogue.entries[i])) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    }
    return take_pointer(&list);
}
