#include "policy/option.h"

#include "base/scope.h"
#include "build_lists.h"
#include "policy/value.h"
#include "policy/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const mode_names[] = { "strict", "standard", "permissive", "disabled", NULL };
const char *const tier_names[] = { "none", "basic", "process", "container", "vm", NULL };
#define PROVIDER_NAME(symbol, name, tier) name,
const char *const provider_names[] = { PROVIDERS(PROVIDER_NAME) NULL };
static const char *const net_names[] = { "none", "full", NULL };
static const char *const stage_method_names[] = { "auto", "overlay", "copy", NULL };
static const char *const actor_names[] = { "adm", "agt", "atm", NULL };

static const struct quantity bytes = { parse_size_bytes, format_size, 1, 1ULL << 50 };
static const struct quantity memory = { parse_memory_bytes, format_size, 1, 1ULL << 50 };
static const struct quantity duration = { parse_duration_ms, format_duration, 1, 3650 * 86400000ULL };
static const struct quantity energy = { parse_energy_uj, format_energy, 1, 1000000 * 3600000000ULL };
/* A cgroup's quota is at least 1 ms in each 100. The next two are the kernel's own ceilings. */
static const struct quantity cpus = { parse_thousandths, format_thousandths, 10, 8192000 };
static const struct quantity processes = { parse_count, NULL, 1, 1 << 22 };
static const struct quantity descriptors = { parse_count, NULL, 1, 1 << 30 };

#define FIELD(kind, field) .type = (kind), .offset = offsetof(cordon_policy, field)
#define SWITCH(field) FIELD(OPTION_SWITCH, field)
#define CHOICE(field, names, first) FIELD(OPTION_CHOICE, field), .choices = (names), .initial = (first)
#define QUANTITY(field, measure) FIELD(OPTION_QUANTITY, field), .quantity = &(measure)
#define LIMIT(field, measure) QUANTITY(limits.field, measure), .remote = REMOTE_LOWER
#define TEXT(field, reader) FIELD(OPTION_TEXT, field), .read = (reader)
#define LIST(field, reader) FIELD(OPTION_LIST, field), .read = (reader)

/* clang-format off */
const struct policy_option policy_options[] = {
    { "policy", "FILE", "source", "read options from a YAML or JSON file",
      .type = OPTION_SOURCE, .traits = TRAIT_CALLER_ONLY },
    { "profile", "NAME[@VERSION]", "source", "start from a profile",
      .type = OPTION_SOURCE },

    { "mode", "MODE", "isolation", "what to do when the policy cannot be enforced",
      CHOICE(mode, mode_names, MODE_STANDARD), .remote = REMOTE_LOWER },
    { "tier", "TIER", "isolation", "the least isolation to accept",
      CHOICE(tier, tier_names, TIER_PROCESS), .remote = REMOTE_HIGHER },
    { "provider", "PROVIDER", "isolation", "use this provider and no other",
      TEXT(provider, read_provider), .choices = provider_names },
    { "image", "IMAGE", "isolation", "run in this image, at the tier container or above",
      TEXT(image, read_word) },
    { "compose", "FILE", "isolation", "bring up this Compose file's stack, and run in one of its services",
      TEXT(compose, read_path) },
    { "service", "NAME", "isolation", "the stack's service that gets the workspace and the commands",
      TEXT(service, read_word) },
    { "build_net", "NET", "isolation", "full lets the builds of a stack's images use the network",
      CHOICE(build_net, net_names, NET_NONE), .remote = REMOTE_LOWER },

    { "workspace", "DIR", "files", "the writable folder; by default the git work tree, else the current directory",
      TEXT(workspace, read_path) },
    { "empty_workspace", NULL, "files", "use a private, empty workspace instead of a folder of the host's",
      SWITCH(empty_workspace), .remote = REMOTE_HIGHER },
    { "home", "DIR", "files", "the private home, which names the account and is the empty workspace too",
      TEXT(home, read_path) },
    { "cwd", "DIR", "files", "where the command starts",
      TEXT(cwd, read_path) },
    { "read", "PATH", "files", "let the command read this",
      LIST(read, read_path) },
    { "write", "PATH", "files", "let the command read and write this",
      LIST(write, read_path) },
    { "deny", "PATH", "files", "hide this, even within a grant",
      LIST(deny, read_path), .traits = TRAIT_RESTRICTION, .remote = REMOTE_RELATIVE },
    { "protect", "PATH", "files", "keep this read-only within a writable folder",
      LIST(protect, read_path), .traits = TRAIT_RESTRICTION, .remote = REMOTE_RELATIVE },
    { "unprotect", "PATH", "files", "lift a default protection, such as that of .git/config",
      LIST(unprotect, read_path) },
    { "mount", "SRC:DST[:ro|:rw]", "files", "show SRC at DST, read-only by default",
      LIST(mount, read_mount) },
    { "stage", NULL, "files", "hold changes to the workspace back until they are committed",
      SWITCH(stage), .remote = REMOTE_HIGHER },
    { "stage_method", "METHOD", "files", "how to hold changes back; implies --stage",
      CHOICE(stage_method, stage_method_names, STAGE_AUTO) },

    { "env", "NAME[=VALUE]", "process", "set a variable, or pass the caller's on, by name or by a pattern",
      LIST(env, read_variable), .traits = TRAIT_PAIRS | TRAIT_VARIABLES, .remote = REMOTE_LITERAL },
    { "keep_fd", "N", "process", "pass this open descriptor on, under its number",
      LIST(keep_fd, read_descriptor), .traits = TRAIT_ONE_SHOT | TRAIT_CALLER_ONLY },
    { "allow_command", "PROGRAM", "process", "execute only these programs (a guard rail, not a wall)",
      LIST(allow_command, read_program), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "device", "CLASS|NODE", "process", "grant a class of device (gpu, npu, tpu) or one node",
      LIST(device, read_device), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },

    { "net", "NET", "network", "full shares the host's network, its loopback included",
      CHOICE(net, net_names, NET_NONE), .remote = REMOTE_LOWER },
    { "allow_host", "HOST[:PORT]", "network", "allow TCP to a name, a *.wildcard, an address or a range",
      LIST(allow_host, read_host_rule), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "deny_host", "HOST", "network", "refuse this host, even if a rule allows it",
      LIST(deny_host, read_host_rule), .remote = REMOTE_ANY },
    { "resolve", "NAME=ADDRESS", "network", "use this address for an allowed name",
      LIST(resolve, read_host_rule), .traits = TRAIT_PAIRS },
    { "host_port", "PORT", "network", "let the command reach this port of the host's loopback",
      LIST(host_port, read_host_rule), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "publish", "[HOSTPORT:]PORT", "network", "offer a port of the sandbox on the host's loopback",
      LIST(publish, read_host_rule), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },

    { "memory", "SIZE", "limits", "memory of the whole process tree, such as 512M", LIMIT(memory_bytes, memory) },
    { "cpus", "N", "limits", "CPUs' worth of time, such as 1.5", LIMIT(milli_cpus, cpus) },
    { "pids", "N", "limits", "processes and threads at once", LIMIT(pids, processes) },
    { "open_files", "N", "limits", "open files in each process", LIMIT(open_files, descriptors) },
    { "cpu_time", "DURATION", "limits", "CPU time of the whole tree, such as 30s", LIMIT(cpu_time_ms, duration) },
    { "timeout", "DURATION", "limits", "wall-clock time of a command, such as 5m", LIMIT(timeout_ms, duration) },
    { "max_output", "SIZE", "limits", "stdout and stderr together, such as 10M", LIMIT(max_output_bytes, bytes) },
    { "energy", "ENERGY", "limits", "energy of the whole tree, such as 50J", LIMIT(energy_uj, energy) },
    { "disk", "SIZE", "limits", "the most that the sandbox's own files may take, in all", LIMIT(disk_bytes, memory) },
    { "best_effort_limits", NULL, "limits",
      "where the kernel cannot enforce --memory, --cpus, --pids or --disk, approximate them instead of refusing",
      SWITCH(best_effort_limits), .remote = REMOTE_LOWER },

    { "result", "FILE", "report", "write the result as JSON, for a refusal too",
      TEXT(result, read_path), .traits = TRAIT_ONE_SHOT | TRAIT_CALLER_ONLY },
    { "receipt", "FILE", "report", "write a signed receipt",
      TEXT(receipt, read_path), .traits = TRAIT_ONE_SHOT | TRAIT_CALLER_ONLY },
    { "label", "TEXT", "report", "a label for receipts",
      TEXT(label, read_label), .remote = REMOTE_ANY },
    { "name", "NAME", "report", "a name that serves wherever the sandbox's id does",
      TEXT(name, read_name), .remote = REMOTE_ANY },

    { "ttl", "DURATION", "lifetime", "destroy the sandbox after this long; by default the profile's, else 1h",
      QUANTITY(ttl_ms, duration), .traits = TRAIT_LONG_LIVED, .remote = REMOTE_ANY },
    { "actor", "ACTOR", "lifetime", "who is asking: an operator, an agent or automation",
      CHOICE(actor, actor_names, ACTOR_ADM), .traits = TRAIT_LONG_LIVED },
    { "on", "HOST", "lifetime", "the registered host, or a label of some, to make the sandbox on",
      TEXT(on, read_word) },
    { "input", "NAME=VALUE", "lifetime", "a value for one of the profile's inputs",
      LIST(input, read_input), .traits = TRAIT_LONG_LIVED | TRAIT_PAIRS | TRAIT_VARIABLES, .remote = REMOTE_LITERAL },
    { 0 },
};
/* clang-format on */

_Static_assert(COUNT_OF(policy_options) <= POLICY_MAX_OPTIONS, "raise POLICY_MAX_OPTIONS");
_Static_assert(sizeof(enum mode) == sizeof(unsigned), "choices are stored as unsigned");

const char *mode_name(enum mode mode)
{
    return mode_names[mode];
}

const char *tier_name(enum tier tier)
{
    return tier_names[tier];
}

const char *actor_name(enum actor actor)
{
    return actor_names[actor];
}

void options_offer(struct nearest *nearest)
{
    for (const struct policy_option *option = policy_options; option->key; option++)
        nearest_offer(nearest, option->key);
}

const struct policy_option *option_find(const char *key, cordon_error *error)
{
    for (const struct policy_option *option = policy_options; option->key; option++)
        if (strcmp(option->key, key) == 0)
            return option;
    if (error) {
        struct nearest nearest = { .typed = key };
        options_offer(&nearest);
        fail_unknown(error, "option", &nearest);
    }
    return NULL;
}

const char *option_flag(const struct policy_option *option, char out[OPTION_FLAG_SIZE])
{
    size_t length = 0;
    for (const char *at = option->key; *at && length < OPTION_FLAG_SIZE - 1; at++)
        out[length++] = (char)(*at == '_' ? '-' : *at);
    out[length] = '\0';
    return out;
}

const char *option_format(const struct policy_option *option, uint64_t number, char out[QUANTITY_TEXT_SIZE])
{
    if (option->quantity->format)
        return option->quantity->format(number, out);
    (void)snprintf(out, QUANTITY_TEXT_SIZE, "%" PRIu64, number);
    return out;
}

static int parse_within_range(const struct policy_option *option, const char *text, uint64_t *number,
                              cordon_error *error)
{
    char least[QUANTITY_TEXT_SIZE];
    char most[QUANTITY_TEXT_SIZE];
    if (option->quantity->parse(text, number, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (*number == 0)
        return fail(error, CORDON_ERROR_INVALID, "must be more than zero; to set no limit, leave the option out");
    if (*number < option->quantity->least || *number > option->quantity->most)
        return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not between %s and %s", text,
                    option_format(option, option->quantity->least, least),
                    option_format(option, option->quantity->most, most));
    return 0;
}

int option_parse_number(const struct policy_option *option, const char *text, uint64_t *number, cordon_error *error)
{
    if (option->type == OPTION_QUANTITY)
        return parse_within_range(option, text, number, error);
    bool on = false;
    if (option->choices == net_names && parse_switch(text, &on, NULL) == 0) {
        *number = NET_NONE;
        return on ? fail(error, CORDON_ERROR_INVALID,
                         "'%.64s' does not say how much: write full for the host's whole network, or list hosts "
                         "under allow_host",
                         text)
                  : 0;
    }
    int index = option->choices ? parse_choice(text, option->choices, error) : parse_switch(text, &on, error);
    if (index < 0)
        return index;
    *number = option->choices ? (uint64_t)index : on;
    return 0;
}

uint64_t option_number(const cordon_policy *policy, const struct policy_option *option)
{
    const void *field = option_field(policy, option);
    if (option->type == OPTION_SWITCH)
        return *(const bool *)field;
    return option->type == OPTION_CHOICE ? *(const unsigned *)field : *(const uint64_t *)field;
}

void option_store_number(cordon_policy *policy, const struct policy_option *option, uint64_t number)
{
    void *field = option_field(policy, option);
    if (option->type == OPTION_SWITCH)
        *(bool *)field = number != 0;
    else if (option->type == OPTION_CHOICE)
        *(unsigned *)field = (unsigned)number;
    else
        *(uint64_t *)field = number;
}
