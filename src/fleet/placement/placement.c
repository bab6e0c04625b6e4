#include "fleet/placement/placement.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/query/query.h"
#include "fleet/query/host_query.h"
#include "policy/config.h"
#include "policy/profile.h"

#include <string.h>

enum { FIT_WITHIN_MS = 30 * 1000, MIN_REASON_BYTES = 60 };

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

/* One host, or one entry of a list that matches none. */
struct prospect {
    const char *asked_by;
    const char *unknown;
    size_t index; /* in the roll */
};

struct search {
    const cordon_policy *policy;
    struct config config;
    json_t *question;
    struct roll roll;
    struct prospect *prospects;
    size_t count;
};

static void search_free(struct search *search)
{
    roll_free(&search->roll);
    json_decref(search->question);
    config_free(&search->config);
    free(search->prospects);
}

static int add_prospect(struct search *search, struct prospect prospect, cordon_error *error)
{
    struct prospect *added = array_append(&search->prospects, &search->count, sizeof(*added));
    if (!added)
        return fail_memory(error);
    *added = prospect;
    return 0;
}

static int add_named(struct search *search, const char *name, const char *asked_by, cordon_error *error)
{
    size_t first = search->roll.count;
    int status = roll_add_named(&search->roll, &search->config.hosts, name, error);
    for (size_t i = first; status == 0 && i < search->roll.count; i++)
        status = add_prospect(search, (struct prospect){ .asked_by = asked_by, .index = i }, error);
    return status;
}

/* A profile may be shared by people who have not all got the same hosts. */
static int add_list(struct search *search, const struct strings *names, const char *asked_by, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < names->count; i++)
        if ((status = add_named(search, names->items[i], asked_by, error)) == -CORDON_ERROR_INVALID)
            status = add_prospect(search, (struct prospect){ asked_by, names->items[i], 0 }, error);
    return status;
}

static int list_prospects(struct search *search, cordon_error *error)
{
    const cordon_policy *policy = search->policy;
    const char *stated = stated_host(policy);
    if (stated) {
        int status = add_named(search, stated, policy->on ? "--on" : "CORDON_HOST", error);
        if (status < 0 && !policy->on)
            error_prefix(error, "CORDON_HOST");
        return status;
    }
    if (!placement_is_asked(policy))
        return add_named(search, HOST_LOCAL, "default", error);
    int status = add_list(search, &policy->profile->prefer, "prefer", error);
    return status < 0 ? status : add_list(search, &policy->profile->fallback, "fallback", error);
}

/* Returns the host's answer if it fits. `reason` is filled in either way. */
static json_t *judge(const struct respondent *respondent, cordon_error *reason)
{
    const struct host *host = respondent->host;
    json_t *fit = respondent->answer;
    json_int_t live = json_integer_value(json_object_get(fit, "sandboxes"));
    if (!fit) {
        *reason = respondent->error;
        if (!respondent->reached && reason->code == CORDON_ERROR_UNAVAILABLE)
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

static void consider(struct search *search, const struct prospect *prospect, struct placement *placement)
{
    const char *name = prospect->unknown ? prospect->unknown : search->roll.items[prospect->index].name;
    cordon_error reason = { .message = "no host has that name or label" };
    json_t *fit = NULL;
    if (placement->fit)
        error_set(&reason, CORDON_OK, "%s comes before it", placement->host);
    else if (!prospect->unknown && (fit = judge(roll_await(&search->roll, prospect->index), &reason))) {
        placement->fit = json_incref(fit);
        text_print(placement->host, sizeof(placement->host), "%s", name);
    }
    json_array_append_new(placement->considered,
                          json_pack("{so ss sb so}", "host", json_text(name), "asked_by", prospect->asked_by, "taken",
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

int placement_choose(const cordon_policy *policy, struct placement *placement, cordon_error *error)
{
    AUTO_POLICY cordon_policy *fallback = policy ? NULL : cordon_policy_new(error);
    AUTO(search_free) struct search search = { .policy = policy ? policy : fallback };
    struct isolation isolation;
    *placement = (struct placement){ .considered = json_array() };
    if (!search.policy || !placement->considered)
        return fail_memory(error);
    int status = config_load(&search.config, error);
    if (status < 0 || (status = isolation_resolve(search.policy, &search.config, &isolation, error)) < 0 ||
        (status = list_prospects(&search, error)) < 0)
        return status;
    search.roll.question = search.question = fit_question(search.policy, &isolation);
    search.roll.work_ms = FIT_WITHIN_MS;
    if (!search.question)
        return fail_memory(error);
    for (size_t i = 0; i < search.count; i++)
        consider(&search, &search.prospects[i], placement);
    return placement->fit ? 0 : fail_unplaced(placement->considered, error);
}

static json_t *explain_here(const cordon_policy *policy, cordon_error *error)
{
    AUTO_POLICY cordon_policy *here = cordon_policy_copy(policy, error);
    if (!here || cordon_policy_set(here, "on", HOST_LOCAL, error) < 0)
        return NULL;
    AUTO_FREE char *text = cordon_explain(here, NULL, error);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static json_t *explain_there(const cordon_policy *policy, const json_t *fit)
{
    return json_pack("{si sO sO sO sO so}", "schema_version", SCHEMA_VERSION, "mode", json_object_get(fit, "mode"),
                     "tier", json_object_get(fit, "tier"), "provider", json_object_get(fit, "provider"), "missing",
                     json_object_get(fit, "missing"), "policy", policy_json(policy));
}

char *placement_explain(const cordon_policy *policy, cordon_error *error)
{
    AUTO(placement_free) struct placement placement = { 0 };
    if (placement_choose(policy, &placement, error) < 0)
        return NULL;
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    json_t *report = host_is_local(placement.host) ? explain_here(policy, error) : explain_there(policy, placement.fit);
    if (!report)
        return NULL;
    json_object_set_new(report, "host", json_text(placement.host));
    json_object_set(report, "placement", placement.considered);
    return json_finish(report, error);
}
