/* Prints the table of options as JSON, for generate.py. */
#include "policy/option.h"

#include <jansson.h>

static json_t *describe(const struct policy_option *option)
{
    json_t *choices = json_array();
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{ss ss? ss so sb sb sb sb sb sb}", "key", option->key, "argument", option->argument, "help",
                     option->help, "choices", choices, "is_quantity", option->type == OPTION_QUANTITY, "is_list",
                     option->type == OPTION_LIST, "is_allow_list", (option->traits & TRAIT_ALLOW_LIST) != 0,
                     "has_pairs", (option->traits & TRAIT_PAIRS) != 0, "one_shot", !(option->traits & TRAIT_LONG_LIVED),
                     "long_lived", !(option->traits & TRAIT_ONE_SHOT));
}

int main(void)
{
    json_t *rows = json_array();
    int status = 0;
    for (const struct policy_option *option = policy_options; status == 0 && option->key; option++)
        status = json_array_append_new(rows, describe(option));
    if (status == 0)
        status = json_dumpfd(rows, 1, 0);
    json_decref(rows);
    return status != 0;
}
