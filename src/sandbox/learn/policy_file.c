#include "sandbox/learn/policy_file.h"

#include "base/scope.h"
#include "policy/policy.h"
#include "sandbox/learn/variables.h"
#include "sandbox/learn/yaml_text.h"

#include <string.h>

#define GIVEN "as given"

/* What a profile states comes with its name. */
static void find_given(const cordon_policy *policy, const struct policy_option *option, struct strings *values)
{
    const struct provenance *provenance = &policy->provenance[option - policy_options];
    const void *field = option_field(policy, option);
    char text[QUANTITY_TEXT_SIZE];
    if (!(provenance->layers & ~(1U << LAYER_PROFILE)) || (option->traits & TRAIT_CALLER_ONLY))
        return;
    if (option->type == OPTION_LIST) {
        const struct strings *list = field;
        for (size_t i = provenance->entries[LAYER_PROFILE]; i < list->count; i++)
            strings_add(values, list->items[i]);
        if (!values->count && (option->traits & TRAIT_ALLOW_LIST))
            strings_add(values, "");
    } else if (option->type == OPTION_TEXT || option->type == OPTION_SOURCE) {
        const char *value = option->type == OPTION_TEXT ? *(char *const *)field : policy->profile_name;
        if (value)
            strings_add(values, value);
    } else if (option->type == OPTION_QUANTITY) {
        strings_add(values, option_format(option, option_number(policy, option), text));
    } else {
        uint64_t number = option_number(policy, option);
        strings_add(values, option->choices ? option->choices[number] : number ? "true" : "false");
    }
}

int policy_file_check(const cordon_policy *given, cordon_error *error)
{
    for (const struct policy_option *option = policy_options; option->key; option++) {
        AUTO(strings_free) struct strings values = { 0 };
        find_given(given, option, &values);
        for (size_t i = 0; i < values.count; i++)
            if (!yaml_text_can_hold(values.items[i]))
                return fail(error, CORDON_ERROR_INVALID, "%s: a value is not UTF-8, so no policy file can hold it",
                            option->key);
    }
    return 0;
}

struct writer {
    struct buffer *out;
    const struct policy_option *option;
    bool has_key;
};

static void write_value(struct writer *writer, const char *value, const char *reason)
{
    bool is_list = writer->option->type == OPTION_LIST;
    if (!writer->has_key)
        buffer_add_format(writer->out, is_list ? "\n%s:\n" : "\n%.0s", writer->option->key);
    writer->has_key = true;
    yaml_text_add_comment(writer->out, is_list ? 2 : 0, reason);
    buffer_add_format(writer->out, is_list ? "  - %.0s" : "%s: ", writer->option->key);
    if (writer->option->type == OPTION_SWITCH)
        buffer_add_text(writer->out, value);
    else
        yaml_text_add_string(writer->out, value);
    buffer_add_text(writer->out, "\n");
}

static void write_given(struct writer *writer, char *value)
{
    char *equals = strchr(value, '=');
    bool is_secret = equals && text_equal(writer->option->key, "env") && variables_look_secret(value);
    if (is_secret)
        *equals = '\0';
    write_value(writer, value,
                is_secret ? GIVEN ", less its value, which looks secret: set it for `cordon run`" : GIVEN);
}

static void write_option(const cordon_policy *given, const struct proposal *proposal, struct writer *writer)
{
    AUTO(strings_free) struct strings values = { 0 };
    find_given(given, writer->option, &values);
    writer->out->failed |= values.failed;
    for (size_t i = 0; i < values.count; i++)
        write_given(writer, values.items[i]);
    for (size_t i = 0; i < proposal->count; i++)
        if (text_equal(proposal->items[i].key, writer->option->key))
            write_value(writer, proposal->items[i].value, proposal->items[i].reason);
}

void policy_file_write(const cordon_policy *given, const struct proposal *proposal, struct buffer *out)
{
    buffer_add_format(out, "\nschema_version: %d\n", SCHEMA_VERSION);
    for (const struct policy_option *option = policy_options; option->key; option++)
        write_option(given, proposal, &(struct writer){ out, option, false });
    if (proposal->notes.count)
        buffer_add_text(out, "\n# Not proposed:\n");
    for (size_t i = 0; i < proposal->notes.count; i++) {
        AUTO_FREE char *line = text_format("- %s", proposal->notes.items[i]);
        yaml_text_add_comment(out, 0, line ? line : "");
    }
    if (proposal->dropped_notes)
        buffer_add_format(out, "# - and %zu more\n", proposal->dropped_notes);
}
