#include "fleet/placement/placement.h"

#include "base/scope.h"
#include "base/text.h"
#include "policy/profile.h"

#include <string.h>

enum { MIN_REASON_BYTES = 60 };

void placement_free(struct placement *placement)
{
    json_decref(placement->considered);
    json_decref(placement->fit);
    *placement = (struct placement){ 0 };
}

static const char *stated_host(const cordon_policy *policy)
{
    const char *host = policy && policy->on ? policy->on : getenv("CORDON_HOST");
    return host && host[0] ? host : NULL;
}

bool placement_is_asked(const cordon_policy *policy)
{
    const struct profile *profile = policy ? policy->profile : NULL;
    const char *stated = stated_host(policy);
    return stated ? !host_is_local(stated) : profile && profile->prefer.count + profile->fallback.count > 0;
}

struct placement_option {
    const char *asked_by;
    const char *unknown; /* a name that matches no host, or NULL */
    size_t index;        /* otherwise, in the list of hosts */
};

void placement_options_free(struct placement_options *options)
{
    host_list_free(&options->hosts);
    free(options->items);
    *options = (struct placement_options){ 0 };
}

static int add_option(struct placement_options *options, struct placement_option option, cordon_error *error)
{
    struct placement_option *added = array_append(&options->items, &options->count, sizeof(*added));
    if (!added)
        return fail_memory(error);
    *added = option;
    return 0;
}

static int add_named(struct placement_options *options, const struct host_table *table, const char *name,
                     const char *asked_by, cordon_error *error)
{
    size_t first = options->hosts.count;
    int status = host_list_add_named(&options->hosts, table, name, error);
    for (size_t i = first; status == 0 && i < options->hosts.count; i++)
        status = add_option(options, (struct placement_option){ .asked_by = asked_by, .index = i }, error);
    return status;
}

/* An unknown name is no error here, since a profile may be shared by people who have not all got the same hosts. */
static int add_list(struct placement_options *options, const struct host_table *table, const struct strings *names,
                    const char *asked_by, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < names->count; i++)
        if ((status = add_named(options, table, names->items[i], asked_by, error)) == -CORDON_ERROR_INVALID)
            status = add_option(options, (struct placement_option){ asked_by, names->items[i], 0 }, error);
    return status;
}

int placement_list(const cordon_policy *policy, const struct host_table *table, struct placement_options *options,
                   cordon_error *error)
{
    const char *stated = stated_host(policy);
    if (stated) {
        int status = add_named(options, table, stated, policy->on ? "--on" : "CORDON_HOST", error);
        if (status < 0 && !policy->on)
            error_prefix(error, "CORDON_HOST");
        return status;
    }
    if (!placement_is_asked(policy))
        return add_named(options, table, HOST_LOCAL, "default", error);
    int status = add_list(options, table, &policy->profile->prefer, "prefer", error);
    return status < 0 ? status : add_list(options, table, &policy->profile->fallback, "fallback", error);
}

/* Returns the host's reply if it fits. `reason` is filled in either way. */
static json_t *check_fit(const struct listed_host *entry, cordon_error *reason)
{
    const struct host *host = entry->host;
    json_t *fit = entry->reply;
    json_int_t live = json_integer_value(json_object_get(fit, "sandboxes"));
    if (!fit) {
        *reason = entry->error;
        if (!entry->reached && reason->code == CORDON_ERROR_UNAVAILABLE)
            error_prefix(reason, "it is down");
    } else if (host && host->capacity && (uint64_t)live >= host->capacity) {
        error_set(reason, CORDON_ERROR_LIMIT, "it is full, with %lld of %llu sandboxes", live,
                  (unsigned long long)host->capacity);
    } else if (json_member_text(fit, "refusal") || !json_member_text(fit, "provider")) {
        const char *refusal = json_member_text(fit, "refusal");
        error_set(reason, CORDON_ERROR_REFUSED, "it cannot enforce the plan: %s", refusal ? refusal : "no provider");
    } else {
        error_set(reason, CORDON_OK, "it is up, has room, and can enforce the plan with %.40s",
                  json_member_text(fit, "provider"));
        return fit;
    }
    return NULL;
}

/* `entry` is NULL for an unknown name. */
static void consider(const struct placement_option *option, const struct listed_host *entry,
                     struct placement *placement)
{
    const char *name = entry ? entry->name : option->unknown;
    cordon_error reason = { .message = "no host has that name or label" };
    json_t *fit = NULL;
    if (placement->fit)
        error_set(&reason, CORDON_OK, "%s comes before it", placement->host);
    else if (entry && (fit = check_fit(entry, &reason))) {
        placement->fit = json_incref(fit);
        text_print(placement->host, sizeof(placement->host), "%s", name);
    }
    json_array_append_new(placement->considered,
                          json_pack("{so ss sb so}", "host", json_text(name), "asked_by", option->asked_by, "taken",
                                    fit != NULL, "reason", json_text(reason.message)));
}

/* Each host gets its share of the message, so that one long reason does not crowd out the rest. */
static int fail_unplaced(const json_t *considered, cordon_error *error)
{
    AUTO(buffer_free) struct buffer reasons = { 0 };
    size_t count = json_array_size(considered);
    size_t room = sizeof(error->message) - 100;
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(considered, i);
        size_t share = (room - reasons.size) / (count - i);
        AUTO_FREE char *line = text_format("%.80s (%s): %s", json_member_text(entry, "host"),
                                           json_member_text(entry, "asked_by"), json_member_text(entry, "reason"));
        if (!line || reasons.size + MIN_REASON_BYTES > room) {
            buffer_add_format(&reasons, "; and %zu more", count - i);
            break;
        }
        share = (share < MIN_REASON_BYTES ? MIN_REASON_BYTES : share) - strlen("; ...");
        buffer_add_format(&reasons, "%s%.*s%s", i ? "; " : "", (int)share, line, strlen(line) > share ? "..." : "");
    }
    return reasons.failed || !reasons.data ? fail_memory(error)
                                           : fail(error, CORDON_ERROR_UNAVAILABLE, "no host fits: %s", reasons.data);
}

int placement_choose(const struct placement_options *options, placement_probe *probe, void *context,
                     struct placement *placement, cordon_error *error)
{
    *placement = (struct placement){ .considered = json_array() };
    if (!placement->considered)
        return fail_memory(error);
    for (size_t i = 0; i < options->count; i++) {
        const struct placement_option *option = &options->items[i];
        if (!placement->fit && !option->unknown)
            probe(context, option->index);
        consider(option, option->unknown ? NULL : &options->hosts.items[option->index], placement);
    }
    return placement->fit ? 0 : fail_unplaced(placement->considered, error);
}
