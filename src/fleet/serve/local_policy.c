#include "fleet/serve/local_policy.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "sandbox/launch.h"
#include "sandbox/provider_trial.h"

#include <fcntl.h>
#include <string.h>

int arrival_tighten(cordon_policy *policy, const struct isolation *callers, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    struct isolation own;
    int status = config_load(&config, error);
    if (status < 0 || (status = isolation_resolve(policy, &config, &own, error)) < 0)
        return status;
    enum mode mode = callers->mode < own.mode ? callers->mode : own.mode;
    /* No option states a floor. */
    if (mode == MODE_PERMISSIVE && callers->floor > config.min_tier)
        mode = MODE_STANDARD;
    if (mode != own.mode)
        status = cordon_policy_set(policy, "mode", mode_name(mode), error);
    if (status == 0 && callers->tier > own.tier)
        status = cordon_policy_set(policy, "tier", tier_name(callers->tier), error);
    return status;
}

static int adopt_environment(const struct orders *orders, const struct berth *berth, cordon_error *error)
{
    const char *git_user = orders->git_user ? orders->git_user : "";
    char path[PATH_MAX];
    if (!path_join(path, berth->folder, "gitconfig") ||
        file_replace(AT_FDCWD, path, git_user, strlen(git_user), 0600) < 0 || setenv("GIT_CONFIG_GLOBAL", path, 1) < 0)
        return fail_errno(error, "write '%s'", path);
    for (size_t i = 0; i < orders->environment.count; i++) {
        const char *assignment = orders->environment.items[i];
        size_t length = strcspn(assignment, "=");
        AUTO_FREE char *name = strndup(assignment, length);
        if (!name || !assignment[length] || setenv(name, assignment + length + 1, 1) < 0)
            return fail(error, CORDON_ERROR_PROTOCOL, "cannot set the variable '%.80s'", name ? name : "");
    }
    return 0;
}

/* The caller has worked out what is protected, and its commit is the wall. So the host's defaults are lifted. */
static int add_trees(cordon_policy *policy, const struct orders *orders, const struct berth *berth, cordon_error *error)
{
    int status = orders->workspace ? 0 : cordon_policy_set(policy, "empty_workspace", "true", error);
    for (const struct berth_tree *tree = berth->trees; status == 0 && tree && tree < berth->trees + berth->count;
         tree++) {
        if (tree->writable)
            status = cordon_policy_set(policy, "unprotect", tree->copy, error);
        if (status == 0 && text_equal(tree->path, orders->workspace) &&
            (status = cordon_policy_set(policy, "workspace", tree->copy, error)) == 0 && !tree->writable)
            status = cordon_policy_set(policy, "read", tree->copy, error);
    }
    return status;
}

static int find_compose_file(cordon_policy *policy, const struct berth *berth, cordon_error *error)
{
    char stated[PATH_MAX];
    char copy[PATH_MAX];
    if (!policy->compose || policy->compose[0] != '/')
        return 0;
    text_print(stated, sizeof(stated), "%s", policy->compose);
    path_clean(stated);
    if (!berth_translate(berth, stated, copy))
        return fail(error, CORDON_ERROR_INVALID, "the Compose file '%.200s' is outside the workspace", stated);
    return cordon_policy_set(policy, "compose", copy, error);
}

struct forecast {
    const struct plan *plan;
    const struct provider *provider;
    struct offer offer;
};

/* Only where the mode lets a failed launch fall back on weaker walls is it worth a trial to find that out. */
static int consider(void *context, const struct candidate *candidate, cordon_error *error)
{
    struct forecast *forecast = context;
    const struct provider *provider = forecast->provider = candidate->provider;
    const struct plan *plan = forecast->plan;
    forecast->offer = (struct offer){ 0 };
    int status = plan->isolation.floor < TIER_PROCESS && provider->tier >= TIER_PROCESS
                     ? provider_trial(provider, plan, &forecast->offer, error)
                     : provider->probe(plan, &forecast->offer, error);
    forecast->offer.capabilities |= provider->local ? CAN_BY_CGROUP : 0;
    return status == 0 && candidate->must_suffice ? offer_check(&forecast->offer, plan, error) : status;
}

/* What the provider that will be chosen can do with the copies. */
struct talents {
    bool protects;
    bool shows_twice; /* a folder can be written at two paths */
};

static int foresee(const cordon_policy *policy, struct talents *talents, cordon_error *error)
{
    struct plan *plan = plan_make(policy, false, error);
    struct forecast forecast = { .plan = plan };
    int status = plan ? try_candidates(plan, consider, &forecast, error) : -error->code;
    plan_free(plan);
    if (status < 0)
        return status;
    talents->protects = forecast.offer.capabilities & CAN(PROTECTED_PATHS);
    talents->shows_twice = (forecast.offer.capabilities & CAN(PRIVATE_MOUNTS)) && !forecast.provider->transfer &&
                           !forecast.provider->services;
    return 0;
}

static int add_mounts(cordon_policy *policy, const struct orders *orders, const struct berth *berth, bool same_paths,
                      cordon_error *error)
{
    int status = 0;
    for (const struct berth_tree *tree = berth->trees; status == 0 && tree && tree < berth->trees + berth->count;
         tree++) {
        if (!same_paths && text_equal(tree->path, orders->workspace))
            continue;
        AUTO_FREE char *mount = text_format("%s:%s:%s", tree->copy, tree->path, tree->writable ? "rw" : "ro");
        status = mount ? cordon_policy_set(policy, "mount", mount, error) : fail_memory(error);
    }
    return status;
}

static int add_translated(cordon_policy *policy, const char *key, const struct strings *paths,
                          const struct berth *berth, cordon_error *error)
{
    char copy[PATH_MAX];
    int status = 0;
    for (size_t i = 0; status == 0 && i < paths->count; i++)
        if (berth_translate(berth, paths->items[i], copy))
            status = cordon_policy_set(policy, key, copy, error);
    return status;
}

int arrival_settle(struct orders *orders, const struct berth *berth, cordon_error *error)
{
    cordon_policy *policy = orders->policy;
    struct talents talents = { 0 };
    char cwd[PATH_MAX];
    if (chdir(berth->folder) < 0)
        return fail_errno(error, "enter '%s'", berth->folder);
    int status = arrival_tighten(policy, &orders->isolation, error);
    if (status < 0 || (status = adopt_environment(orders, berth, error)) < 0 ||
        (status = add_trees(policy, orders, berth, error)) < 0 ||
        (status = find_compose_file(policy, berth, error)) < 0 || (status = foresee(policy, &talents, error)) < 0)
        return status;
    /* The target of a mount has no colon. */
    bool same_paths = !orders->workspace || (talents.shows_twice && !strchr(orders->workspace, ':'));
    bool moved = orders->cwd && !same_paths && path_within(orders->cwd, orders->workspace) &&
                 berth_translate(berth, orders->cwd, cwd);
    if ((status = add_mounts(policy, orders, berth, same_paths, error)) < 0 ||
        (orders->cwd && (status = cordon_policy_set(policy, "cwd", moved ? cwd : orders->cwd, error)) < 0) ||
        (talents.protects && (status = add_translated(policy, "protect", &orders->protected, berth, error)) < 0) ||
        (status = add_translated(policy, "unprotect", &orders->unprotected, berth, error)) < 0)
        return status;
    return same_paths;
}
