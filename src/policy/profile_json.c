#include "policy/profile_json.h"

#include "base/scope.h"
#include "policy/policy.h"
#include "policy/profile_catalogue.h"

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
    return json_pack("{si ss ss ss? so so so so so so so so so ss? so}", "schema_version", SCHEMA_VERSION, "id",
                     profile->id, "version", profile->version, "description", profile->description, "path",
                     json_text(profile->path), "policy", own_policy_json(profile), "inputs", inputs_json(profile),
                     "setup", commands_json(&profile->setup), "readiness", readiness_json(profile), "teardown",
                     commands_json(&profile->teardown), "outputs", json_texts(&profile->outputs), "ttl", ttl,
                     "placement", placement, "program", profile->program, "arguments", json_texts(&profile->arguments));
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
