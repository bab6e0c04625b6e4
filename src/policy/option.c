#include "policy/option.h"

#include "base/scope.h"
#include "base/words.h"
#include "policy/provider_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const mode_names[] = { "strict", "standard", "permissive", "disabled", NULL };
const char *const tier_names[] = { "none", "basic", "process", "container", "vm", NULL };
static const char *const net_names[] = { "none", "full", NULL };
static const char *const stage_method_names[] = { "auto", "overlay", "copy", NULL };
static const char *const registry_tools[] = { "npm", "pip", "cargo", "go", "maven", NULL };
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
    { "from", "SNAPSHOT", "source", "start with a snapshot's files and policy",
      TEXT(from, option_value_word), .traits = TRAIT_LONG_LIVED },

    { "mode", "MODE", "isolation", "what to do if this host cannot enforce an option",
      CHOICE(mode, mode_names, MODE_STANDARD), .remote = REMOTE_LOWER },
    { "tier", "TIER", "isolation", "the least isolation to accept",
      CHOICE(tier, tier_names, TIER_PROCESS), .remote = REMOTE_HIGHER },
    { "provider", "PROVIDER", "isolation", "use this kind of sandbox and no other",
      TEXT(provider, option_value_choice), .choices = provider_list_names },
    { "image", "IMAGE", "isolation", "run in this container or VM image",
      TEXT(image, option_value_word) },
    { "compose", "FILE", "isolation", "start this Compose file's services, and run in one of them",
      TEXT(compose, option_value_path) },
    { "service", "NAME", "isolation", "the Compose service to run in",
      TEXT(service, option_value_word) },
    { "build_net", "NET", "isolation", "full lets Compose image builds use the network",
      CHOICE(build_net, net_names, NET_NONE), .remote = REMOTE_LOWER },

    { "workspace", "DIR", "files", "the writable folder; by default the git work tree, else this one",
      TEXT(workspace, option_value_path) },
    { "empty_workspace", NULL, "files", "start with an empty, private workspace",
      SWITCH(empty_workspace), .remote = REMOTE_HIGHER },
    { "home", "DIR", "files", "the home inside; it names the user, and is the empty workspace",
      TEXT(home, option_value_path) },
    { "keep_home", "NAME", "files", "keep the private home between runs, under this name",
      TEXT(keep_home, option_value_name), .traits = TRAIT_EMPTY_IS_NONE },
    { "private_root", NULL, "files", "a copy-on-write root, in which commands may become root",
      SWITCH(private_root), .remote = REMOTE_LOWER },
    { "best_effort_root", NULL, "files", "the same where this host can give one, and otherwise the usual root",
      SWITCH(best_effort_root), .remote = REMOTE_LOWER },
    { "caches", NULL, "files", "show your package caches; changes to them stay inside",
      SWITCH(caches), .remote = REMOTE_LOWER },
    { "settings", "PATH", "files", "show a tool's settings in your home, if they exist, less secrets",
      LIST(settings, option_value_path) },
    { "cwd", "DIR", "files", "where the command starts",
      TEXT(cwd, option_value_path) },
    { "read", "PATH", "files", "let the command read this",
      LIST(read, option_value_path) },
    { "write", "PATH", "files", "let the command read and write this",
      LIST(write, option_value_path) },
    { "deny", "PATH", "files", "hide this path or pattern, even in a folder that is allowed",
      LIST(deny, option_value_path_or_pattern), .traits = TRAIT_RESTRICTION, .remote = REMOTE_RELATIVE },
    { "protect", "PATH", "files", "keep this path or pattern read-only in a writable folder",
      LIST(protect, option_value_path_or_pattern), .traits = TRAIT_RESTRICTION, .remote = REMOTE_RELATIVE },
    { "unprotect", "PATH", "files", "allow writes to a path that is protected by default, such as .git/config",
      LIST(unprotect, option_value_path) },
    { "mount", "SRC:DST[:ro|:rw]", "files", "show SRC at DST, read-only by default",
      LIST(mount, option_value_mount) },
    { "stage", NULL, "files", "hold back changes to the workspace until you commit them",
      SWITCH(stage), .remote = REMOTE_HIGHER },
    { "stage_method", "METHOD", "files", "how to hold changes back; implies --stage",
      CHOICE(stage_method, stage_method_names, STAGE_AUTO) },

    { "env", "NAME[=VALUE]", "process", "set a variable, or pass yours on by name or pattern",
      LIST(env, option_value_variable), .traits = TRAIT_PAIRS | TRAIT_VARIABLES, .remote = REMOTE_LITERAL },
    { "keep_fd", "N", "process", "keep this file descriptor open in the command",
      LIST(keep_fd, option_value_descriptor), .traits = TRAIT_ONE_SHOT | TRAIT_CALLER_ONLY },
    { "allow_command", "PROGRAM", "process", "run only these programs; stops mistakes, not attacks",
      LIST(allow_command, option_value_program), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "device", "CLASS|NODE", "process", "allow a kind of device (gpu, npu, tpu), or one in /dev",
      LIST(device, option_value_device), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "nested", NULL, "process", "let the command build a sandbox of its own",
      SWITCH(nested), .remote = REMOTE_LOWER },

    { "net", "NET", "network", "full shares the host's network, localhost included",
      CHOICE(net, net_names, NET_NONE), .remote = REMOTE_LOWER },
    { "allow_host", "HOST[:PORT]", "network", "allow TCP to a name, a *.wildcard, an address or a range",
      LIST(allow_host, option_value_host_rule), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "deny_host", "HOST", "network", "refuse this host, even if a rule allows it",
      LIST(deny_host, option_value_host_rule), .remote = REMOTE_ANY },
    { "resolve", "NAME=ADDRESS", "network", "use this address for an allowed name",
      LIST(resolve, option_value_host_rule), .traits = TRAIT_PAIRS },
    { "host_port", "PORT", "network", "let the command reach this port on the host's localhost",
      LIST(host_port, option_value_host_rule), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "publish", "[HOSTPORT:]PORT", "network", "make a port of the sandbox reachable on the host's localhost",
      LIST(publish, option_value_host_rule), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "ask", NULL, "network", "hold a connection to any other host until you have answered",
      SWITCH(ask), .remote = REMOTE_LOWER },

    { "secret", "NAME@HOST[:PORT]", "access", "put your variable into HTTPS requests to a host, unseen by the command",
      LIST(secret, option_value_secret), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "allow_registry", "TOOL", "access", "allow the package registry that your settings of this tool name",
      LIST(allow_registry, option_value_choice), .choices = registry_tools, .traits = TRAIT_ALLOW_LIST,
      .remote = REMOTE_NARROWER },
    { "socket", "PATH", "access", "let the command connect to this Unix socket of the host",
      LIST(socket, option_value_path), .traits = TRAIT_ALLOW_LIST, .remote = REMOTE_NARROWER },
    { "ssh_agent", NULL, "access", "let the command sign with your ssh agent's keys",
      SWITCH(ssh_agent), .remote = REMOTE_LOWER },

    { "memory", "SIZE", "limits", "memory for all processes together, such as 512M", LIMIT(memory_bytes, memory) },
    { "cpus", "N", "limits", "how many CPUs to use, such as 1.5", LIMIT(milli_cpus, cpus) },
    { "pids", "N", "limits", "processes and threads at once", LIMIT(pids, processes) },
    { "open_files", "N", "limits", "open files in each process", LIMIT(open_files, descriptors) },
    { "cpu_time", "DURATION", "limits", "CPU time for all processes together, such as 30s", LIMIT(cpu_time_ms, duration) },
    { "timeout", "DURATION", "limits", "stop a command after this long, such as 5m", LIMIT(timeout_ms, duration) },
    { "max_output", "SIZE", "limits", "stdout and stderr together, such as 10M", LIMIT(max_output_bytes, bytes) },
    { "energy", "ENERGY", "limits", "energy for all processes together, such as 50J", LIMIT(energy_uj, energy) },
    { "disk", "SIZE", "limits", "space for the sandbox's private files, such as 1G", LIMIT(disk_bytes, memory) },
    { "best_effort_limits", NULL, "limits",
      "approximate --memory, --cpus, --pids and --disk if the kernel cannot enforce them",
      SWITCH(best_effort_limits), .remote = REMOTE_LOWER },

    { "result", "FILE", "report", "write the result as JSON, also if the run is refused",
      TEXT(result, option_value_path), .traits = TRAIT_ONE_SHOT | TRAIT_CALLER_ONLY },
    { "receipt", "FILE", "report", "write a signed receipt",
      TEXT(receipt, option_value_path), .traits = TRAIT_ONE_SHOT | TRAIT_CALLER_ONLY },
    { "label", "TEXT", "report", "a label for receipts",
      TEXT(label, option_value_label), .remote = REMOTE_ANY },
    { "name", "NAME", "report", "a name to use in place of the sandbox's id",
      TEXT(name, option_value_name), .remote = REMOTE_ANY },

    { "ttl", "DURATION", "lifetime", "destroy the sandbox after this long; by default the profile's, else 1h",
      QUANTITY(ttl_ms, duration), .traits = TRAIT_LONG_LIVED, .remote = REMOTE_ANY },
    { "auto_pause", NULL, "lifetime", "pause the sandbox when its TTL ends, and do not destroy it",
      SWITCH(auto_pause), .traits = TRAIT_LONG_LIVED, .remote = REMOTE_ANY },
    { "actor", "ACTOR", "lifetime", "who is asking: an operator, an agent or automation",
      CHOICE(actor, actor_names, ACTOR_ADM), .traits = TRAIT_LONG_LIVED },
    { "on", "HOST", "lifetime", "run on this registered host, or on one with this label",
      TEXT(on, option_value_word) },
    { "input", "NAME=VALUE", "lifetime", "a value for one of the profile's inputs",
      LIST(input, option_value_input), .traits = TRAIT_LONG_LIVED | TRAIT_PAIRS | TRAIT_VARIABLES, .remote = REMOTE_LITERAL },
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
