#include "policy/policy_json.h"

#include "base/scope.h"
#include "policy/option.h"

#include <string.h>

static json_t *variable_names(const struct strings *list)
{
    AUTO_JSON json_t *names = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(names, json_text_sized(list->items[i], strcspn(list->items[i], "="))) < 0)
            return NULL;
    return take_pointer(&names);
}

static json_t *quantity_json(const struct policy_option *option, uint64_t number)
{
    char text[QUANTITY_TEXT_SIZE];
    if (!option->quantity->format)
        return json_integer((json_int_t)number);
    if (option->quantity->format != format_thousandths)
        return json_string(option_format(option, number, text));
    return number % 1000 ? json_real((double)number / 1000) : json_integer((json_int_t)(number / 1000));
}

static json_t *option_json(const cordon_policy *policy, const struct policy_option *option)
{
    const void *field = option_field(policy, option);
    switch (option->type) {
    case OPTION_SWITCH:
        return json_boolean(option_number(policy, option));
    case OPTION_CHOICE:
        return json_string(option->choices[option_number(policy, option)]);
    case OPTION_QUANTITY:
        return quantity_json(option, option_number(policy, option));
    case OPTION_TEXT:
        return json_text(*(char *const *)field);
    case OPTION_LIST:
        return option->traits & TRAIT_VARIABLES ? variable_names(field) : json_texts(field);
    case OPTION_SOURCE:
        return json_text(policy->profile_name);
    }
    return NULL;
}

json_t *policy_json(const cordon_policy *policy)
{
    AUTO_JSON json_t *report = json_report();
    for (const struct policy_option *option = policy_options; policy && option->key; option++) {
        /* Where the options came from and where reports go are not part of what is asked. */
        if (!policy->provenance[option - policy_options].layers || (option->traits & TRAIT_CALLER_ONLY))
            continue;
        if (json_object_set_new(report, option->key, option_json(policy, option)) < 0)
            return NULL;
    }
    return take_pointer(&report);
}

char *cordon_policy_json(const cordon_policy *policy, cordon_error *error)
{
    return json_finish(policy_json(policy), error);
}
