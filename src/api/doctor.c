/* What each provider can do on this host, and what the host lacks. */
#include "base/scope.h"
#include "os/kernel.h"
#include "os/resource_group.h"
#include "policy/policy.h"
#include "providers/registry/registry.h"
#include "sandbox/provider_trial.h"

#include <glob.h>
#include <sys/utsname.h>

static json_t *describe_provider(const struct provider *provider)
{
    struct offer offer;
    cordon_error cause;
    bool available = provider_trial(provider, NULL, &offer, &cause) == 0;
    json_t *capabilities = json_object();
    json_t *remedies = offer_remedies(&offer, available ? ~(capability_set)0 : 0);
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        json_object_set_new(capabilities, capability_table[i].name,
                            json_boolean(available && (offer.capabilities & capability_bit(i))));
    return json_pack("{ss ss sb so so so}", "name", provider->name, "tier", tier_name(provider->tier), "available",
                     available, "reason", json_text(available ? NULL : cause.message), "capabilities", capabilities,
                     "remedies", remedies);
}

/* Where distributions and pip put it for the system's Python. Nothing is run. */
static bool has_ipykernel(void)
{
    glob_t matches = { 0 };
    bool is_found = glob("/usr/{,local/}lib/python3*/{dist,site}-packages/ipykernel", GLOB_BRACE, NULL, &matches) == 0;
    globfree(&matches);
    return is_found;
}

static json_t *describe_host(const struct config *config)
{
    static const char *const feature_names[] = { "memory", "cpus", "pids", "cpu_time", "kill" };
    struct utsname system = { 0 };
    const char *gap = NULL;
    unsigned features = resource_group_probe(&gap);
    json_t *cgroups = json_array();
    AUTO(strings_free) struct strings files = { 0 };
    uname(&system);
    for (size_t i = 0; i < COUNT_OF(feature_names); i++)
        if (features & 1U << i)
            json_array_append_new(cgroups, json_string(feature_names[i]));
    for (size_t i = 0; i < config->files.count; i++)
        if (access(config->files.items[i], F_OK) == 0)
            strings_add(&files, config->files.items[i]);
    return json_pack("{ss so so sI si sb so so so ss so sb}", "cordon_version", cordon_version(), "kernel",
                     json_text(system.release), "architecture", json_text(system.machine), "uid", (json_int_t)geteuid(),
                     "landlock_abi", kernel_landlock_abi(), "seccomp", kernel_has_syscall_filters(), "cgroup_features",
                     cgroups, "config_files", json_texts(&files), "mode",
                     json_text(config->mode_stated ? mode_name(config->mode) : NULL), "min_tier",
                     tier_name(config->min_tier), "warnings", json_texts(&config->warnings), "ipykernel",
                     has_ipykernel());
}

char *cordon_doctor(cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    if (config_load(&config, error) < 0)
        return NULL;
    json_t *list = json_array();
    for (size_t i = 0; providers[i]; i++)
        json_array_append_new(list, describe_provider(providers[i]));
    json_t *meanings = json_object();
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        json_object_set_new(meanings, capability_table[i].name, json_string(capability_table[i].meaning));
    return json_finish(json_pack("{si so so so}", "schema_version", SCHEMA_VERSION, "providers", list, "host",
                                 describe_host(&config), "meanings", meanings),
                       error);
}
