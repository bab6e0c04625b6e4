#include "sandbox/learn/report.h"

#include "sandbox/learn/places.h"
#include "sandbox/learn/policy_file.h"
#include "sandbox/learn/proposed_paths.h"
#include "sandbox/learn/yaml_text.h"

#include <string.h>

/* A limit is the measure times its factor, rounded up to twice, four times... its least value. */
enum {
    MEMORY_FACTOR = 2,
    LEAST_MEMORY_BYTES = 256 << 20,
    TIME_FACTOR = 10,
    LEAST_TIMEOUT_MS = 60 * 1000,
    MIB = 1 << 20
};

static char *list_variables(const struct learnt_variables *variables, bool only_unmentioned)
{
    AUTO(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; i < variables->names.count; i++)
        if (variables->fates[i] == VARIABLE_IS_PASSED && !(only_unmentioned && variables->mentions[i]))
            buffer_add_format(&names, "%s%s", names.size ? " " : "", variables->names.items[i]);
    return names.size ? buffer_take(&names) : NULL;
}

void report_what_is_open(const struct learning *learning, struct strings *lines)
{
    static const char *const networks[] = {
        [LEARNING_PUBLIC_HOSTS] =
            "every public host, which can be sent the workspace and grants, until one of those files is read; "
            "the hosts that the options name stay open, and can be sent the files too",
        [LEARNING_NAMED_HOSTS] = "only the hosts that the options name, which can be sent those files",
        [LEARNING_NO_GATE] = "none",
        [LEARNING_FULL_NETWORK] = "all of this host's, as the options ask",
    };
    AUTO_FREE char *names = list_variables(&learning->service.variables, false);
    strings_add_format(lines,
                       "files: %s, but not credential stores, what looks secret or what is denied; writes outside "
                       "the workspace and grants are thrown away",
                       learning->network == LEARNING_FULL_NETWORK ? "the names and sizes of yours" : "copies of yours");
    strings_add_format(lines, "network: %s", networks[learning->network]);
    strings_add_format(lines, "variables: %s%s", names ? "those that do not look secret: " : "no more than usual",
                       names ? names : "");
}

static bool has_port_of(const struct host_learning *hosts, const char *name)
{
    for (size_t i = 0; i < hosts->count; i++) {
        const char *rest = text_after(hosts->hosts[i].target, name);
        if (rest && rest[0] == ':')
            return true;
    }
    return false;
}

/* A command that succeeded although a host was down does not need it. One that learning kept it from is needed all the
 * same: many a script passes over the failure, as `curl | jq` does. */
static void propose_hosts(struct proposal *proposal, const struct host_learning *hosts, bool succeeded)
{
    for (size_t i = 0; i < hosts->count; i++) {
        const struct learnt_host *host = &hosts->hosts[i];
        bool is_look_up = !strchr(host->target, ':');
        if (host->outcome == HOST_REACHED)
            proposal_add(proposal, "allow_host", host->target, "connected to it");
        else if (host->outcome == HOST_DENIED)
            proposal_note(proposal, "%s was refused (%s): %s", host->target, host->rule, host->remedy);
        else if (host->outcome == HOST_HELD)
            proposal_add(proposal, "allow_host", host->target, "tried to connect, while the network was closed");
        else if (is_look_up && !has_port_of(hosts, host->target))
            proposal_note(proposal, "%s was only looked up: --allow-host makes it resolve", host->target);
        else if (!is_look_up && succeeded)
            proposal_note(proposal, "%s did not answer, and the command succeeded without it", host->target);
        else if (!is_look_up)
            proposal_add(proposal, "allow_host", host->target, "tried to connect; this host did not answer");
    }
}

static void propose_variables(struct proposal *proposal, const struct file_service *service)
{
    const struct learnt_variables *variables = &service->variables;
    for (size_t i = 0; i < variables->names.count; i++) {
        char path[PATH_MAX];
        const char *name = variables->names.items[i];
        const char *mention = variables->mentions[i];
        if (!mention)
            continue;
        const char *place =
            mention[0] ? places_abbreviate(&service->uses.files.planner, mention, path) : "the arguments";
        if (variables->fates[i] == VARIABLE_IS_OF_SESSION)
            proposal_note(proposal, "%s is named in %s, and describes your session: --env passes it", name, place);
        else if (variables->fates[i] == VARIABLE_IS_SECRET)
            proposal_note(proposal, "%s is named in %s, and looks secret: use --secret %s@HOST", name, place, name);
        else
            proposal_add(proposal, "env", name, "a guess: it is named in %s", place);
    }
    AUTO_FREE char *others = list_variables(variables, true);
    if (others)
        proposal_note(proposal, "these variables were passed, and no sign of their use was found: %s", others);
}

static uint64_t with_headroom(uint64_t measured, uint64_t factor, uint64_t least)
{
    while (least / factor < measured)
        least *= 2;
    return least;
}

/* The peak is measured only where a memory limit can be enforced. */
static void propose_limits(struct proposal *proposal, const cordon_policy *given, const json_t *result)
{
    char text[QUANTITY_TEXT_SIZE];
    uint64_t peak_bytes = (uint64_t)json_number_value(json_object_get(result, "peak_memory_bytes"));
    uint64_t wall_ms = (uint64_t)json_number_value(json_object_get(result, "wall_ms"));
    if (!given->limits.memory_bytes && peak_bytes)
        proposal_add(proposal, "memory",
                     format_size(with_headroom(peak_bytes, MEMORY_FACTOR, LEAST_MEMORY_BYTES), text),
                     "at least twice its peak of %llu MiB", (unsigned long long)(peak_bytes + MIB - 1) / MIB);
    else if (!given->limits.memory_bytes)
        proposal_note(proposal, "a limit on memory, since measuring the peak takes a memory cgroup");
    if (!given->limits.timeout_ms)
        proposal_add(proposal, "timeout", format_duration(with_headroom(wall_ms, TIME_FACTOR, LEAST_TIMEOUT_MS), text),
                     "at least ten times the %.2f s that it took", (double)wall_ms / 1000);
}

static void add_comment(struct buffer *out, const char *prefix, const char *text)
{
    AUTO_FREE char *line = text_format("%s%s", prefix, text);
    out->failed |= !line;
    yaml_text_add_comment(out, 0, line ? line : "");
}

/* Not the arguments, which may hold a secret. */
static void add_header(struct buffer *out, const struct learning *learning, const char *program)
{
    AUTO(strings_free) struct strings lines = { 0 };
    char path[PATH_MAX];
    add_comment(out, "Made by `cordon learn` from one run of ", program);
    add_comment(out, "", "The command chose these entries: read them before you use them.");
    add_comment(out, "", "");
    add_comment(out, "", "Open while it learned:");
    report_what_is_open(learning, &lines);
    for (size_t i = 0; i < lines.count; i++)
        add_comment(out, "- ", lines.items[i]);
    const struct host_file *first = learning->service.first_read;
    if (first && learning->network == LEARNING_PUBLIC_HOSTS)
        add_comment(out, "Other hosts were closed from when it read ",
                    places_abbreviate(&learning->service.uses.files.planner, first->path, path));
    out->failed |= lines.failed;
}

static bool has_succeeded(const json_t *result)
{
    return text_equal(json_member_text(result, "outcome"), "exited") &&
           json_integer_value(json_object_get(result, "exit_code")) == 0;
}

const char *report_why_incomplete(const struct learning *learning, const json_t *result)
{
    if (learning->hosts.has_held)
        return "a host was refused while it learned, so the command may need more. Read the policy file, and pass it "
               "to `cordon learn --policy` to go on with that host open.";
    if (!has_succeeded(result))
        return "the command failed, so it may need more. Read the policy file, and pass it to `cordon learn --policy` "
               "to go on from there.";
    return NULL;
}

int report_policy_file(struct learning *learning, const cordon_policy *given, const struct strings *argv,
                       const json_t *result, struct buffer *out, cordon_error *error)
{
    AUTO(proposal_free) struct proposal proposal = { 0 };
    const char *why_incomplete = report_why_incomplete(learning, result);
    bool overflowed = learning->service.uses.files.overflowed || learning->hosts.overflowed;
    /* In this order, so that it is paths which are left out if there are too many entries. */
    if (!why_incomplete)
        propose_limits(&proposal, given, result);
    propose_hosts(&proposal, &learning->hosts, has_succeeded(result));
    propose_variables(&proposal, &learning->service);
    proposed_paths_add(&proposal, &learning->service.uses);
    add_header(out, learning, argv->items[0]);
    if (why_incomplete)
        add_comment(out, "INCOMPLETE: ", why_incomplete);
    if (overflowed || proposal.dropped_entries)
        add_comment(out, "INCOMPLETE: ",
                    "the command used more paths or hosts than can be recorded or listed. Grant the "
                    "largest folders yourself, and learn again.");
    if (!proposal.failed)
        policy_file_write(given, &proposal, out);
    return proposal.failed || out->failed ? fail_memory(error) : 0;
}
