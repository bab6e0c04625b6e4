#include "policy/setting.h"

#include "base/scope.h"

#include <string.h>

static void reset(cordon_policy *policy, const struct policy_option *option)
{
    if (option->type == OPTION_LIST)
        strings_free(option_field(policy, option));
    else if (option->type == OPTION_TEXT)
        free(take_pointer(option_field(policy, option)));
    else if (option->type != OPTION_SOURCE)
        option_store_number(policy, option, option->initial);
}

void settings_reset(cordon_policy *policy)
{
    for (const struct policy_option *option = policy_options; option->key; option++)
        reset(policy, option);
    memset(policy->provenance, 0, sizeof(policy->provenance));
    strings_free(&policy->origins);
}

static struct provenance *provenance_of(cordon_policy *policy, const struct policy_option *option)
{
    return &policy->provenance[option - policy_options];
}

/* 0 if the option is not stated; otherwise higher for a later layer. */
static int rank(const cordon_policy *policy, const char *key)
{
    const struct policy_option *option = option_find(key, NULL);
    int result = 0;
    for (unsigned layers = option ? policy->provenance[option - policy_options].layers : 0; layers; layers >>= 1)
        result++;
    return result;
}

bool policy_states(const cordon_policy *policy, const char *key)
{
    return rank(policy, key) > 0;
}

bool policy_states_beyond_profile(const cordon_policy *policy, const char *key)
{
    return rank(policy, key) > LAYER_PROFILE + 1;
}

const char *policy_origin(const cordon_policy *policy, const char *path)
{
    for (size_t end = policy->origins.count; end >= 2; end -= 2)
        if (strcmp(policy->origins.items[end - 2], path) == 0)
            return policy->origins.items[end - 1];
    return NULL;
}

/* The options that bear on each other. */
static void reconcile(cordon_policy *policy)
{
    /* Whoever names a method expects the workspace to be left alone. */
    if (rank(policy, "stage_method") > rank(policy, "stage"))
        policy->stage = true;
    else if (!policy_states(policy, "stage"))
        policy->stage = false;

    int folder_rank = rank(policy, "workspace");
    int empty_rank = rank(policy, "empty_workspace");
    if (!policy->workspace || !policy->empty_workspace || folder_rank == empty_rank)
        return;
    const struct policy_option *overridden =
        option_find(folder_rank < empty_rank ? "workspace" : "empty_workspace", NULL);
    reset(policy, overridden);
    provenance_of(policy, overridden)->layers = 0;
}

void setting_mark_stated(cordon_policy *policy, const struct policy_option *option, enum layer layer)
{
    provenance_of(policy, option)->layers |= 1U << layer;
}

/* The index that follows the last entry from `layer`. */
static size_t layer_end(const struct strings *list, const struct provenance *provenance, enum layer layer)
{
    size_t end = provenance->entries[LAYER_PROFILE] + (layer == LAYER_FILE ? provenance->entries[LAYER_FILE] : 0U);
    return layer == LAYER_CALLER || end > list->count ? list->count : end;
}

static void remove_entry(struct strings *list, struct provenance *provenance, size_t index)
{
    if (index < layer_end(list, provenance, LAYER_PROFILE))
        provenance->entries[LAYER_PROFILE]--;
    else if (index < layer_end(list, provenance, LAYER_FILE))
        provenance->entries[LAYER_FILE]--;
    free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1], (list->count - index) * sizeof(char *));
    list->count--;
}

/* The entry that `value` stands in for, or the list's count. */
static size_t find_same_entry(const struct strings *list, const struct policy_option *option, const char *value)
{
    const char *stop = option->traits & TRAIT_VARIABLES ? "=" : "";
    size_t length = strcspn(value, stop);
    size_t i = 0;
    while (i < list->count && (strncmp(list->items[i], value, length) != 0 || strcspn(list->items[i], stop) != length))
        i++;
    return i;
}

static int add_entry(cordon_policy *policy, const struct setting *setting, const char *value, cordon_error *error)
{
    struct strings *list = option_field(policy, setting->option);
    struct provenance *provenance = provenance_of(policy, setting->option);
    size_t same = find_same_entry(list, setting->option, value);
    size_t place = layer_end(list, provenance, setting->layer);
    bool is_repeated = same < list->count;
    if (is_repeated && same >= place)
        return 0;
    if (!is_repeated && list->count >= OPTION_MAX_ENTRIES)
        return fail(error, CORDON_ERROR_LIMIT, "more than %d entries", OPTION_MAX_ENTRIES);
    strings_add(list, value);
    if (list->failed)
        return fail_memory(error);
    char *added = list->items[list->count - 1];
    memmove(&list->items[place + 1], &list->items[place], (list->count - 1 - place) * sizeof(char *));
    list->items[place] = added;
    if (setting->layer != LAYER_CALLER)
        provenance->entries[setting->layer]++;
    if (is_repeated)
        remove_entry(list, provenance, same);
    return 0;
}

bool setting_is_outranked(const cordon_policy *policy, const struct setting *setting)
{
    return policy->provenance[setting->option - policy_options].layers >> (setting->layer + 1);
}

static int apply_text(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    const struct policy_option *option = setting->option;
    const struct option_value value = { option->key, setting->value, option->choices, setting->layer == LAYER_CALLER };
    AUTO(buffer_free) struct buffer stored = { 0 };
    if (!setting->value[0] && (option->traits & TRAIT_ALLOW_LIST))
        return 0;
    bool is_none = option->type == OPTION_TEXT && !setting->value[0] && (option->traits & TRAIT_EMPTY_IS_NONE);
    int status = is_none ? 0 : option->read(&value, &stored, error);
    if (status < 0 || stored.failed)
        return status < 0 ? status : fail_memory(error);
    if (option->type == OPTION_LIST)
        return add_entry(policy, setting, stored.data, error);
    if (!setting_is_outranked(policy, setting)) {
        reset(policy, option);
        *(char **)option_field(policy, option) = is_none ? NULL : buffer_take(&stored);
    }
    return 0;
}

static int apply_number(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    uint64_t number;
    int status = option_parse_number(setting->option, setting->value, &number, error);
    if (status == 0 && !setting_is_outranked(policy, setting))
        option_store_number(policy, setting->option, number);
    return status;
}

int setting_check_length(const struct setting *setting, cordon_error *error)
{
    if (strlen(setting->value) > OPTION_MAX_VALUE_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the value is longer than %d bytes", OPTION_MAX_VALUE_BYTES);
    return 0;
}

int setting_apply(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    const struct policy_option *option = setting->option;
    int status = setting_check_length(setting, error);
    if (status == 0 && option->type != OPTION_SOURCE)
        status = option->read ? apply_text(policy, setting, error) : apply_number(policy, setting, error);
    if (status < 0)
        return status;
    setting_mark_stated(policy, option, setting->layer);
    reconcile(policy);
    return 0;
}

void settings_forget_profile(cordon_policy *policy)
{
    for (const struct policy_option *option = policy_options; option->key; option++) {
        struct provenance *provenance = provenance_of(policy, option);
        if (provenance->layers == 1U << LAYER_PROFILE)
            reset(policy, option);
        while (option->type == OPTION_LIST && layer_end(option_field(policy, option), provenance, LAYER_PROFILE) > 0)
            remove_entry(option_field(policy, option), provenance, 0);
        provenance->layers &= ~(1U << LAYER_PROFILE);
        provenance->entries[LAYER_PROFILE] = 0;
    }
    reconcile(policy);
}

void setting_forget(cordon_policy *policy, const char *key)
{
    const struct policy_option *option = option_find(key, NULL);
    reset(policy, option);
    *provenance_of(policy, option) = (struct provenance){ 0 };
}

/* The values have been read once already, and a second reading would take a file's paths for a flag's. */
static int lay_option_over(cordon_policy *policy, const cordon_policy *changes, const struct policy_option *option,
                           cordon_error *error)
{
    const struct setting setting = { option, NULL, LAYER_CALLER };
    int status = 0;
    if (option->type == OPTION_LIST) {
        const struct strings *list = option_field(changes, option);
        for (size_t i = 0; status == 0 && i < list->count; i++)
            status = add_entry(policy, &setting, list->items[i], error);
    } else if (option->type == OPTION_TEXT) {
        const char *text = *(char **)option_field(changes, option);
        reset(policy, option);
        if (text && !(*(char **)option_field(policy, option) = strdup(text)))
            return fail_memory(error);
    } else {
        option_store_number(policy, option, option_number(changes, option));
    }
    setting_mark_stated(policy, option, LAYER_CALLER);
    return status;
}

int settings_lay_over(cordon_policy *policy, const cordon_policy *changes, cordon_error *error)
{
    int status = 0;
    for (const struct policy_option *option = policy_options; status == 0 && option->key; option++)
        if (option->type != OPTION_SOURCE && policy_states_beyond_profile(changes, option->key))
            status = lay_option_over(policy, changes, option, error);
    strings_add_all(&policy->origins, &changes->origins);
    return status;
}
