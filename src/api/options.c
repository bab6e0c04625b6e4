#include "api/options.h"

#include "base/scope.h"
#include "plan/path_typos.h"
#include "policy/option.h"
#include "policy/policy.h"
#include "policy/profile_use.h"

#include <string.h>

_Static_assert((int)OPTIONS_MAX_COUNT >= POLICY_MAX_OPTIONS, "the front ends must have room for every option");
_Static_assert((int)OPTIONS_FLAG_SIZE >= OPTION_FLAG_SIZE, "the front ends must have room for every flag's name");

bool options_describe(size_t index, struct option_info *info)
{
    const struct policy_option *option = &policy_options[index];
    if (!option->key)
        return false;
    *info = (struct option_info){
        .argument = option->argument,
        .group = option->group,
        .help = option->help,
        .choices = option->choices,
        .default_choice = option->type == OPTION_CHOICE ? option->choices[option->initial] : NULL,
        .scopes = (option->traits & TRAIT_LONG_LIVED ? 0 : OPTIONS_ONE_SHOT) |
                  (option->traits & TRAIT_ONE_SHOT ? 0 : OPTIONS_LONG_LIVED),
        .repeatable = option->type == OPTION_LIST,
        .flag_only = option->traits & TRAIT_CALLER_ONLY,
    };
    option_flag(option, info->flag);
    return true;
}

bool options_range(size_t index, char least[QUANTITY_TEXT_SIZE], char most[QUANTITY_TEXT_SIZE])
{
    const struct policy_option *option = &policy_options[index];
    if (!option->quantity)
        return false;
    option_format(option, option->quantity->least, least);
    option_format(option, option->quantity->most, most);
    return true;
}

int options_set(cordon_policy *policy, size_t index, const char *value, cordon_error *error)
{
    const struct policy_option *option = &policy_options[index];
    char flag[OPTION_FLAG_SIZE];
    int status = policy_apply(policy, &(struct setting){ option, value, LAYER_CALLER }, error);
    /* A failure in a policy file or a profile names that file's line instead. */
    if (status < 0 && option->type != OPTION_SOURCE)
        error_prefix(error, "--%s", option_flag(option, flag));
    return status;
}

bool options_stage_changes(const cordon_policy *policy)
{
    return policy->stage;
}

int options_profile_source(const char *reference, struct buffer *source, cordon_error *error)
{
    AUTO_PROFILE struct profile *profile = NULL;
    int status = profile_find(reference, &profile, error);
    if (status < 0)
        return status;
    buffer_add(source, profile->source.data, profile->source.size);
    return source->failed ? fail_memory(error) : 0;
}

/* `subject` is a file, or else a profile's name. */
static json_t *validate_profile(const char *subject)
{
    cordon_error error = { 0 };
    AUTO_PROFILE struct profile *named = NULL;
    bool is_file = strchr(subject, '/') || text_ends_with(subject, ".yaml") || text_ends_with(subject, ".yml") ||
                   text_ends_with(subject, ".json");
    if (is_file)
        free(cordon_profile_validate(subject, &error));
    else if (profile_find(subject, &named, &error) == 0 && profile_check_usable(named, &error) == 0)
        (void)path_typos_check_profile(named, &error);
    return json_pack("{si so sb so}", "schema_version", SCHEMA_VERSION, "subject", json_text(subject), "valid",
                     error.code == CORDON_OK, "error", json_text(error.code ? error.message : NULL));
}

static int list_all_profiles(struct strings *subjects, cordon_error *error)
{
    AUTO(catalogue_free) struct catalogue catalogue = { 0 };
    int status = catalogue_load(&catalogue, error);
    for (size_t i = 0; status == 0 && i < catalogue.count; i++)
        strings_add(subjects, catalogue.entries[i].path ? catalogue.entries[i].path : catalogue.entries[i].id);
    return subjects->failed ? fail_memory(error) : status;
}

json_t *options_validate_profiles(const char *const *subjects, cordon_error *error)
{
    AUTO(strings_free) struct strings all = { 0 };
    AUTO_JSON json_t *verdicts = json_array();
    int status = 0;
    if (!subjects[0]) {
        status = list_all_profiles(&all, error);
        subjects = (const char *const *)all.items;
    }
    for (size_t i = 0; status == 0 && subjects && subjects[i]; i++)
        if (json_array_append_new(verdicts, validate_profile(subjects[i])) < 0)
            status = fail_memory(error);
    return status < 0 ? NULL : take_pointer(&verdicts);
}
