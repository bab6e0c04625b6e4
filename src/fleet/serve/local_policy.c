#include "fleet/serve/local_policy.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "policy/config.h"
#include "policy/policy.h"
#include "sandbox/candidates.h"
#include "sandbox/provider_trial.h"

#include <fcntl.h>
#include <string.h>

int local_policy_tighten(cordon_policy *policy, const struct isolation *callers, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    struct isolation own;
    int status = config_load(&config, error);
    if (status < 0 || (status = isolation_resolve(policy, &config, &own, error)) < 0)
        return status;
    enum mode mode = callers->mode < own.mode ? callers->mode : own.mode;
    /* No option sets the lowest tier, so the caller's is kept by leaving permissive mode. */
    if (mode == MODE_PERMISSIVE && callers->floor > config.min_tier)
        mode = MODE_STANDARD;
    if (mode != own.mode)
        status = cordon_policy_set(policy, "mode", mode_name(mode), error);
    if (status == 0 && callers->tier > own.tier)
        status = cordon_policy_set(policy, "tier", tier_name(callers->tier), error);
    return status;
}

static int adopt_file(const struct work_folder *work, const char *name, const char *variable, const char *text,
                      cordon_error *error)
{
    char path[PATH_MAX];
    if (!path_join(path, work->path, name) || file_replace(AT_FDCWD, path, text, strlen(text), 0600) < 0 ||
        setenv(variable, path, 1) < 0)
        return fail_errno(error, "write '%s'", path);
    return 0;
}

static int adopt_environment(const struct launch_request *request, const struct work_folder *work, cordon_error *error)
{
    if (adopt_file(work, "gitconfig", "GIT_CONFIG_GLOBAL", request->git_user ? request->git_user : "", error) < 0 ||
        (request->authorities && adopt_file(work, "authorities.pem", "SSL_CERT_FILE", request->authorities, error) < 0))
        return -CORDON_ERROR_SYSTEM;
    for (size_t i = 0; i < request->environment.count; i++) {
        const char *assignment = request->environment.items[i];
        size_t length = strcspn(assignment, "=");
        AUTO_FREE char *name = strndup(assignment, length);
        if (!name || !assignment[length] || setenv(name, assignment + length + 1, 1) < 0)
            return fail(error, CORDON_ERROR_PROTOCOL, "cannot set the variable '%.80s'", name ? name : "");
    }
    return 0;
}

/* The caller has worked out what is protected, and its commit is the wall. So the host's defaults are lifted. */
static int add_trees(cordon_policy *policy, const struct launch_request *request, const struct work_folder *work,
                     cordon_error *error)
{
    int status = request->workspace ? 0 : cordon_policy_set(policy, "empty_workspace", "true", error);
    policy->on_copies |= policy->from != NULL; /* so that the keeper takes this policy, and not the snapshot's */
    for (const struct work_tree *tree = work->trees; status == 0 && tree && tree < work->trees + work->count; tree++) {
        policy->on_copies |= tree->writable;
        if (tree->writable)
            status = cordon_policy_set(policy, "unprotect", tree->copy, error);
        if (status == 0 && text_equal(tree->path, request->workspace) &&
            (status = cordon_policy_set(policy, "workspace", tree->copy, error)) == 0 && !tree->writable)
            status = cordon_policy_set(policy, "read", tree->copy, error);
    }
    return status;
}

static int find_compose_file(cordon_policy *policy, const struct work_folder *work, cordon_error *error)
{
    char stated[PATH_MAX];
    char copy[PATH_MAX];
    if (!policy->compose || policy->compose[0] != '/')
        return 0;
    text_print(stated, sizeof(stated), "%s", policy->compose);
    path_clean(stated);
    if (!work_folder_translate(work, stated, copy))
        return fail(error, CORDON_ERROR_INVALID, "the Compose file '%.200s' is outside the workspace", stated);
    return cordon_policy_set(policy, "compose", copy, error);
}

struct prediction {
    const struct plan *plan;
    const struct provider *provider;
    struct offer offer;
};

/* Only where the mode lets a failed launch fall back on weaker walls is it worth a trial to find that out. */
static int try_provider(void *context, const struct candidate *candidate, cordon_error *error)
{
    struct prediction *prediction = context;
    const struct provider *provider = prediction->provider = candidate->provider;
    const struct plan *plan = prediction->plan;
    prediction->offer = (struct offer){ 0 };
    int status = plan->isolation.floor < TIER_PROCESS && provider->tier >= TIER_PROCESS
                     ? provider_trial(provider, plan, &prediction->offer, error)
                     : provider->probe(plan, &prediction->offer, error);
    prediction->offer.capabilities |= provider->local ? CAN_BY_CGROUP : 0;
    return status == 0 && candidate->must_suffice ? offer_check(&prediction->offer, plan, error) : status;
}

/* What the provider that will be chosen can do with the copies. */
struct abilities {
    bool protects;
    bool shows_twice; /* a folder can be written at two paths */
};

static int predict_abilities(const cordon_policy *policy, struct abilities *abilities, cordon_error *error)
{
    struct plan *plan = plan_make(policy, false, error);
    struct prediction prediction = { .plan = plan };
    int status = plan ? candidates_try(plan, try_provider, &prediction, error) : -error->code;
    plan_free(plan);
    if (status < 0)
        return status;
    abilities->protects = prediction.offer.capabilities & CAN(PROTECTED_PATHS);
    abilities->shows_twice = (prediction.offer.capabilities & CAN(PRIVATE_MOUNTS)) && !prediction.provider->transfer &&
                             !prediction.provider->services;
    return 0;
}

static int add_mounts(cordon_policy *policy, const struct launch_request *request, const struct work_folder *work,
                      bool same_paths, cordon_error *error)
{
    int status = 0;
    for (const struct work_tree *tree = work->trees; status == 0 && tree && tree < work->trees + work->count; tree++) {
        if (!same_paths && text_equal(tree->path, request->workspace))
            continue;
        AUTO_FREE char *mount = text_format("%s:%s:%s", tree->copy, tree->path, tree->writable ? "rw" : "ro");
        status = mount ? cordon_policy_set(policy, "mount", mount, error) : fail_memory(error);
    }
    return status;
}

static int add_translated(cordon_policy *policy, const char *key, const struct strings *paths,
                          const struct work_folder *work, cordon_error *error)
{
    char copy[PATH_MAX];
    int status = 0;
    for (size_t i = 0; status == 0 && i < paths->count; i++)
        if (work_folder_translate(work, paths->items[i], copy))
            status = cordon_policy_set(policy, key, copy, error);
    return status;
}

int local_policy_complete(struct launch_request *request, const struct work_folder *work, cordon_error *error)
{
    cordon_policy *policy = request->policy;
    struct abilities abilities = { 0 };
    char cwd[PATH_MAX];
    if (chdir(work->path) < 0)
        return fail_errno(error, "enter '%s'", work->path);
    int status = local_policy_tighten(policy, &request->isolation, error);
    if (status < 0 || (status = adopt_environment(request, work, error)) < 0 ||
        (status = add_trees(policy, request, work, error)) < 0 ||
        (status = find_compose_file(policy, work, error)) < 0 ||
        (status = predict_abilities(policy, &abilities, error)) < 0)
        return status;
    /* The target of a mount has no colon. */
    bool same_paths = !request->workspace || (abilities.shows_twice && !strchr(request->workspace, ':'));
    bool moved = request->cwd && !same_paths && path_within(request->cwd, request->workspace) &&
                 work_folder_translate(work, request->cwd, cwd);
    if ((status = add_mounts(policy, request, work, same_paths, error)) < 0 ||
        (request->cwd && (status = cordon_policy_set(policy, "cwd", moved ? cwd : request->cwd, error)) < 0) ||
        (abilities.protects && (status = add_translated(policy, "protect", &request->protected, work, error)) < 0) ||
        (status = add_translated(policy, "unprotect", &request->unprotected, work, error)) < 0)
        return status;
    return same_paths;
}
