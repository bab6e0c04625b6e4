#include "policy/policy_wire.h"

#include "base/scope.h"
#include "policy/network_filter.h"
#include "policy/option.h"
#include "policy/profile.h"

#include <string.h>

enum { WIRE_VERSION = 1 };

/* Sent like an option, and only with a restriction that came from a file. */
#define ORIGINS_KEY "origins"
/* A key with no value, which never leaves the host that has the copies. */
#define ON_COPIES_KEY "on_copies"
#define SNAPSHOTS_SETTINGS_KEY "has_snapshots_settings" /* likewise with no value */
/* Likewise sent only where there are any. */
#define TENANT_GRANTS_KEY "tenant_grants"
#define FILTER_KEY "network_filter"

static bool has_value(const cordon_policy *policy, const struct policy_option *option)
{
    if (option->type == OPTION_LIST)
        return ((const struct strings *)option_field(policy, option))->count > 0;
    if (option->type == OPTION_TEXT)
        return *(char **)option_field(policy, option) != NULL;
    return option->type != OPTION_SOURCE && option_number(policy, option) != option->initial;
}

static void put_option(struct buffer *body, const cordon_policy *policy, const struct policy_option *option)
{
    const struct provenance *provenance = &policy->provenance[option - policy_options];
    if (!provenance->layers && !has_value(policy, option))
        return;
    buffer_put_string(body, option->key);
    buffer_put_u8(body, provenance->layers);
    buffer_put_u16(body, provenance->entries[LAYER_PROFILE]);
    buffer_put_u16(body, provenance->entries[LAYER_FILE]);
    if (option->type == OPTION_LIST)
        buffer_put_strings(body, option_field(policy, option));
    else if (option->type == OPTION_TEXT)
        buffer_put_string(body, *(char **)option_field(policy, option));
    else if (option->type != OPTION_SOURCE)
        buffer_put_u64(body, option_number(policy, option));
}

static void put_origins(struct buffer *body, const cordon_policy *policy)
{
    for (const struct policy_option *option = policy_options; option->key; option++) {
        const uint16_t *entries = policy->provenance[option - policy_options].entries;
        if ((option->traits & TRAIT_RESTRICTION) && (entries[LAYER_PROFILE] || entries[LAYER_FILE])) {
            buffer_put_string(body, ORIGINS_KEY);
            buffer_put_strings(body, &policy->origins);
            return;
        }
    }
}

static void put_tenant_grants(struct buffer *body, const cordon_policy *policy)
{
    if (!policy->volumes.count && !policy->headers.count && !policy->given_secrets.count)
        return;
    buffer_put_string(body, TENANT_GRANTS_KEY);
    buffer_put_strings(body, &policy->volumes);
    buffer_put_u64(body, policy->volume_bytes);
    buffer_put_strings(body, &policy->headers);
    buffer_put_strings(body, &policy->given_secrets);
}

static void get_tenant_grants(struct cursor *body, cordon_policy *policy)
{
    cursor_strings(body, &policy->volumes);
    policy->volume_bytes = cursor_u64(body);
    cursor_strings(body, &policy->headers);
    cursor_strings(body, &policy->given_secrets);
}

void policy_put(struct buffer *body, const cordon_policy *policy)
{
    buffer_put_u8(body, WIRE_VERSION);
    for (const struct policy_option *option = policy_options; option->key; option++)
        put_option(body, policy, option);
    put_origins(body, policy);
    put_tenant_grants(body, policy);
    if (network_filter_denies_any(&policy->filter) || policy->filter.excepted.count) {
        buffer_put_string(body, FILTER_KEY);
        network_filter_put(body, &policy->filter);
    }
    if (policy->on_copies)
        buffer_put_string(body, ON_COPIES_KEY);
    if (policy->has_snapshots_settings)
        buffer_put_string(body, SNAPSHOTS_SETTINGS_KEY);
    buffer_put_string(body, "");
    buffer_put_strings(body, &policy->files);
    buffer_put_string(body, policy->profile_name);
    const struct profile *profile = policy->profile;
    buffer_put_u32(body, profile ? (uint32_t)profile->source.size : 0);
    if (profile) {
        buffer_add(body, profile->source.data, profile->source.size);
        buffer_put_string(body, profile->path);
    }
}

static void get_text(struct cursor *body, char **field)
{
    const char *text = cursor_string(body);
    free(*field);
    *field = text[0] ? strdup(text) : NULL;
    body->failed |= text[0] && !*field;
}

static uint64_t largest_number(const struct policy_option *option)
{
    if (option->type != OPTION_CHOICE)
        return option->quantity ? option->quantity->most : 1;
    uint64_t last = 0;
    while (option->choices[last + 1])
        last++;
    return last;
}

static void get_option(struct cursor *body, cordon_policy *policy, const struct policy_option *option)
{
    struct provenance *provenance = &policy->provenance[option - policy_options];
    provenance->layers = cursor_u8(body);
    provenance->entries[LAYER_PROFILE] = cursor_u16(body);
    provenance->entries[LAYER_FILE] = cursor_u16(body);
    if (option->type == OPTION_LIST) {
        cursor_strings(body, option_field(policy, option));
    } else if (option->type == OPTION_TEXT) {
        get_text(body, option_field(policy, option));
    } else if (option->type != OPTION_SOURCE) {
        uint64_t number = cursor_u64(body);
        body->failed |= number > largest_number(option);
        option_store_number(policy, option, number);
    }
}

int policy_wire_read(struct cursor *body, cordon_policy *policy, cordon_error *error)
{
    if (cursor_u8(body) != WIRE_VERSION)
        return fail(error, CORDON_ERROR_PROTOCOL, "the policy was sent in a form that this release does not read");
    for (const char *key = cursor_string(body); key[0] && !body->failed; key = cursor_string(body)) {
        const struct policy_option *option = option_find(key, NULL);
        if (option)
            get_option(body, policy, option);
        else if (strcmp(key, ORIGINS_KEY) == 0)
            cursor_strings(body, &policy->origins);
        else if (strcmp(key, TENANT_GRANTS_KEY) == 0)
            get_tenant_grants(body, policy);
        else if (strcmp(key, FILTER_KEY) == 0)
            network_filter_get(body, &policy->filter);
        else if (strcmp(key, ON_COPIES_KEY) == 0)
            policy->on_copies = true;
        else if (strcmp(key, SNAPSHOTS_SETTINGS_KEY) == 0)
            policy->has_snapshots_settings = true;
        else
            return fail(error, CORDON_ERROR_PROTOCOL, "this release does not know the option '%.64s'", key);
    }
    cursor_strings(body, &policy->files);
    get_text(body, &policy->profile_name);
    size_t size = cursor_u32(body);
    const void *source = cursor_bytes(body, size);
    const char *path = size ? cursor_string(body) : "";
    if (body->failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "the policy that was sent is malformed");
    return size ? profile_parse(path[0] ? path : NULL, source, size, &policy->profile, error) : 0;
}
