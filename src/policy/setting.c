/* Storing values in a policy, so that the layers win in their order whichever is read first. */
#include "policy/policy.h"

#include "base/scope.h"
#include "policy/option.h"
#include "policy/profile.h"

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

cordon_policy *cordon_policy_new(cordon_error *error)
{
    cordon_policy *policy = calloc(1, sizeof(*policy));
    if (!policy) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    for (const struct policy_option *option = policy_options; option->key; option++)
        reset(policy, option);
    return policy;
}

void cordon_policy_free(cordon_policy *policy)
{
    if (!policy)
        return;
    for (const struct policy_option *option = policy_options; option->key; option++)
        reset(policy, option);
    profile_free(policy->profile);
    free(policy->profile_name);
    strings_free(&policy->files);
    strings_free(&policy->origins);
    free(policy);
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
    const struct policy_option *loser = option_find(folder_rank < empty_rank ? "workspace" : "empty_workspace", NULL);
    reset(policy, loser);
    provenance_of(policy, loser)->layers = 0;
}

void policy_state(cordon_policy *policy, const struct policy_option *option, enum layer layer)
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
static size_t find_rival(const struct strings *list, const struct policy_option *option, const char *value)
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
    size_t rival = find_rival(list, setting->option, value);
    size_t place = layer_end(list, provenance, setting->layer);
    bool has_rival = rival < list->count;
    if (has_rival && rival >= place)
        return 0;
    if (!has_rival && list->count >= OPTION_MAX_ENTRIES)
        return fail(error, CORDON_ERROR_LIMIT, "more than %d entries", OPTION_MAX_ENTRIES);
    strings_add(list, value);
    if (list->failed)
        return fail_memory(error);
    char *added = list->items[list->count - 1];
    memmove(&list->items[place + 1], &list->items[place], (list->count - 1 - place) * sizeof(char *));
    list->items[place] = added;
    if (setting->layer != LAYER_CALLER)
        provenance->entries[setting->layer]++;
    if (has_rival)
        remove_entry(list, provenance, rival);
    return 0;
}

static bool outranked(cordon_policy *policy, const struct setting *setting)
{
    return provenance_of(policy, setting->option)->layers >> (setting->layer + 1);
}

static int apply_text(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    const struct policy_option *option = setting->option;
    AUTO(buffer_free) struct buffer stored = { 0 };
    if (!setting->value[0] && (option->traits & TRAIT_ALLOW_LIST))
        return 0;
    int status = option->read(setting, &stored, error);
    if (status < 0 || stored.failed)
        return status < 0 ? status : fail_memory(error);
    if (option->type == OPTION_LIST)
        return add_entry(policy, setting, stored.data, error);
    if (!outranked(policy, setting)) {
        reset(policy, option);
        *(char **)option_field(policy, option) = buffer_take(&stored);
    }
    return 0;
}

static int apply_number(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    uint64_t number;
    int status = option_parse_number(setting->option, setting->value, &number, error);
    if (status == 0 && !outranked(policy, setting))
        option_store_number(policy, setting->option, number);
    return status;
}

int policy_apply(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    const struct policy_option *option = setting->option;
    if (strlen(setting->value) > OPTION_MAX_VALUE_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the value is longer than %d bytes", OPTION_MAX_VALUE_BYTES);
    int status;
    if (option->type == OPTION_SOURCE)
        status = policy_apply_source(policy, setting, error);
    else
        status = option->read ? apply_text(policy, setting, error) : apply_number(policy, setting, error);
    if (status < 0)
        return status;
    policy_state(policy, option, setting->layer);
    reconcile(policy);
    return 0;
}

void policy_forget_profile(cordon_policy *policy)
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
    profile_free(take_pointer(&policy->profile));
    free(take_pointer(&policy->profile_name));
    reconcile(policy);
}

int cordon_policy_set(cordon_policy *policy, const char *name, const char *value, cordon_error *error)
{
    if (!policy || !name || !value)
        return fail(error, CORDON_ERROR_INVALID, "setting an option takes a policy, a name and a value");
    const struct policy_option *option = option_find(name, error);
    if (!option)
        return -CORDON_ERROR_INVALID;
    int status = policy_apply(policy, &(struct setting){ option, value, LAYER_CALLER }, error);
    if (status < 0 && option->type != OPTION_SOURCE)
        error_prefix(error, "%s", name);
    return status;
}

int cordon_policy_load(cordon_policy *policy, const char *path, cordon_error *error)
{
    return cordon_policy_set(policy, "policy", path, error);
}
