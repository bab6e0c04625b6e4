/* Makes a plan. The order of the steps is part of its safety, so it stands in this one list. Each step looks at a
 * bounded number of paths, and with a broker none walks a tree. */
#include "os/kernel.h"
#include "plan/caches/caches.h"
#include "plan/credentials.h"
#include "plan/git/hidden_settings.h"
#include "plan/git/protection.h"
#include "plan/git/repository.h"
#include "plan/git/settings.h"
#include "plan/private_root/steps.h"
#include "plan/registries/registries.h"
#include "plan/ssh/settings.h"
#include "plan/steps/secrets.h"
#include "plan/steps/steps.h"
#include "plan/toolchains/toolchains.h"
#include "policy/profile.h"

#include <string.h>

/* A broker's guard knows git's files by itself. A stage takes them from the view, and a grant that was reached
 * through a link is checked against them. */
static int protect_git(struct planner *planner, cordon_error *error)
{
    bool is_needed = !planner->plan->needs_broker || planner->policy->stage || planner->linked.count;
    return is_needed ? git_protection_apply(planner, error) : 0;
}

static planner_step *const steps[] = {
    /* The writable folders come before anything is shown unasked, so that links in them are distrusted. */
    step_workspace_choice,
    step_grants,
    git_repository_find,

    /* The files and variables that the sandbox gets beside those. */
    private_root_choose,
    secrets_read,
    step_system_files,
    step_ssh_config,
    step_device_grants,
    step_account,
    step_name_service,
    step_variables,
    toolchains_show, /* its failed look-ups are ignored: a dead network folder on PATH only goes unshown */
    caches_show,     /* likewise */
    step_unprotect,  /* before the first of the default protections, which it lifts */
    step_sockets,
    ssh_settings_copy, /* before git's, which may name one of its keys */
    git_settings_copy,
    git_hidden_settings_guard,
    registries_apply, /* after the settings of a caller on another host, which git's step unpacks */
    step_home_settings,
    secrets_conceal,

    /* What must stay unchanged or hidden is covered wherever the steps above have shown it. */
    protect_git,
    step_restrictions,
    step_pattern_matches,
    step_own_files,
    credentials_hide,
    step_learning_folders,
    caches_settle,
    step_runtime_folder, /* which gives way to all of them */
    step_volumes,        /* which may cover none of them */

    /* The view is complete. These give each entry a place, and say what a provider must be able to do. */
    private_root_mark_folders,
    step_mount_points,
    step_parents,
    step_home_keeping,
    step_rule_exceptions,
    private_root_add_seeds,
    step_requirements,
};

static int run_steps(struct plan *plan, cordon_error *error)
{
    struct planner planner = { .plan = plan, .policy = plan->policy };
    int status = 0;
    struct host_lookups lookups;
    host_lookup_begin(&lookups);
    for (size_t i = 0; status == 0 && !lookups.cause && i < COUNT_OF(steps); i++) {
        lookups.ignores_failures = steps[i] == toolchains_show || steps[i] == caches_show;
        status = steps[i](&planner, error);
    }
    if (host_lookup_end(error) < 0)
        status = -CORDON_ERROR_SYSTEM;
    bool out_of_memory = planner.writable.failed || planner.linked.failed || plan->unprotected.failed ||
                         plan->env.failed || plan->stated_env.failed || plan->folders_to_make.failed;
    strings_free(&planner.writable);
    strings_free(&planner.linked);
    if (status == 0 && plan->view.failed)
        return fail(error, CORDON_ERROR_LIMIT, "the sandbox would need more than %d mounts, or memory ran out",
                    VIEW_MAX_ENTRIES);
    if (status == 0 && plan->rules.failed)
        return fail(error, CORDON_ERROR_LIMIT, "the sandbox would have more than %d rules for paths, or memory ran out",
                    PLAN_MAX_RULES);
    return status == 0 && out_of_memory ? fail_memory(error) : status;
}

/* A policy file or profile may have been written for `create`. */
static void note_unused_commands(struct plan *plan)
{
    const struct profile *profile = plan->policy->profile;
    if (profile && profile->setup.count + profile->teardown.count + profile->readiness.count + profile->outputs.count)
        strings_add_format(&plan->notices,
                           "only the policy of the profile '%s' applies: its commands and outputs take `cordon create`",
                           profile->id);
}

/* A Compose file names its own images. */
static int choose_image(struct plan *plan, cordon_error *error)
{
    const cordon_policy *policy = plan->policy;
    if (policy->image || plan->isolation.tier != TIER_CONTAINER || !plan->config.container_image ||
        policy_wants_stack(policy))
        return 0;
    int status = cordon_policy_set(plan->policy, "image", plan->config.container_image, error);
    if (status < 0)
        error_prefix(error, "the deployment config's container_image");
    return status;
}

/* A wrong guess costs only time. */
static bool is_broker_likely(const struct plan *plan)
{
    return plan->isolation.tier >= TIER_BASIC && plan->isolation.tier <= TIER_PROCESS && !plan->policy->nested &&
           kernel_landlock_abi() >= LANDLOCK_ABI_REFER;
}

enum variant { FOR_BROKER = 1 << 0, WITHOUT_CACHES = 1 << 1, WITHOUT_ROOT = 1 << 2 };

static int prepare(struct plan *plan, unsigned variant, cordon_error *error)
{
    int status = config_load(&plan->config, error);
    if (status < 0 || (status = isolation_resolve(plan->policy, &plan->config, &plan->isolation, error)) < 0)
        return status;
    plan->needs_broker = (variant & FOR_BROKER) && is_broker_likely(plan);
    plan->leaves_out_caches = variant & WITHOUT_CACHES;
    plan->root.is_left_out = variant & WITHOUT_ROOT;
    return choose_image(plan, error);
}

static struct plan *make(const cordon_policy *policy, bool one_shot, unsigned variant, cordon_error *error)
{
    struct plan *plan = calloc(1, sizeof(*plan));
    if (!plan) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    plan->policy = policy ? cordon_policy_copy(policy, error) : cordon_policy_new(error);
    plan->one_shot = one_shot;
    plan->uid = geteuid();
    plan->gid = getegid();
    if (!plan->policy || prepare(plan, variant, error) < 0 || run_steps(plan, error) < 0) {
        plan_free(plan);
        return NULL;
    }
    if (one_shot)
        note_unused_commands(plan);
    strings_add_all(&plan->notices, &plan->config.warnings);
    return plan;
}

struct plan *plan_make(const cordon_policy *policy, bool one_shot, cordon_error *error)
{
    return make(policy, one_shot, 0, error);
}

struct plan *plan_make_for_broker(const cordon_policy *policy, bool one_shot, cordon_error *error)
{
    return make(policy, one_shot, FOR_BROKER, error);
}

/* Others hold on to the rest of the plan, which does not depend on a broker. */
static void swap_views(struct plan *plan, struct plan *other)
{
    const struct plan old = *plan;
    plan->view = other->view;
    plan->guarded = other->guarded;
    plan->guarded_count = other->guarded_count;
    plan->rules = other->rules;
    plan->folders_to_make = other->folders_to_make;
    other->view = old.view;
    other->guarded = old.guarded;
    other->guarded_count = old.guarded_count;
    other->rules = old.rules;
    other->folders_to_make = old.folders_to_make;
}

static void keep_shared_variables(struct plan *plan, const struct plan *other)
{
    struct strings kept = { 0 };
    for (size_t i = 0; i < plan->env.count; i++) {
        AUTO_FREE char *name = strndup(plan->env.items[i], strcspn(plan->env.items[i], "="));
        if (!name || strings_value(&other->env, name))
            strings_add(&kept, plan->env.items[i]);
    }
    strings_free(&plan->env);
    plan->env = kept;
}

/* The account and its variables go with the root. The reason for having none stays. */
static void swap_roots(struct plan *plan, struct plan *other)
{
    const struct plan old = *plan;
    plan->root = other->root;
    other->root = old.root;
    if (plan->root.is_left_out)
        plan->root.gap = take_pointer(&other->root.gap);
    if (plan->root.is_on == old.root.is_on)
        return;
    plan->wanted = other->wanted;
    plan->inner_uid = other->inner_uid;
    plan->inner_gid = other->inner_gid;
    const char *tar_options = strings_value(&other->env, "TAR_OPTIONS");
    if (tar_options)
        environment_set(&plan->env, "TAR_OPTIONS", tar_options);
}

static int remake_view(struct plan *plan, bool for_broker, bool without_caches, cordon_error *error)
{
    unsigned variant = (for_broker ? FOR_BROKER : 0) | (without_caches ? WITHOUT_CACHES : 0) |
                       (plan->root.is_left_out ? WITHOUT_ROOT : 0);
    struct plan *other = make(plan->policy, plan->one_shot, variant, error);
    if (!other)
        return -error->code;
    bool is_same = text_equal(plan->workspace, other->workspace) && text_equal(plan->repository, other->repository);
    if (is_same) {
        swap_views(plan, other);
        swap_roots(plan, other);
        plan->required |= other->required;
        plan->wanted |= other->wanted;
        plan->needs_broker = other->needs_broker;
        if (without_caches && !plan->leaves_out_caches)
            keep_shared_variables(plan, other);
        plan->leaves_out_caches = without_caches;
    }
    for (size_t i = 0; i < other->notices.count; i++)
        if (!strings_contain(&plan->notices, other->notices.items[i]))
            strings_add(&plan->notices, other->notices.items[i]);
    plan_free(other);
    if (!is_same)
        return fail(error, CORDON_ERROR_INVALID, "the workspace was replaced while the sandbox started");
    return plan->env.failed ? fail_memory(error) : 0;
}

int plan_use_mounts(struct plan *plan, cordon_error *error)
{
    return remake_view(plan, false, plan->leaves_out_caches, error);
}

int plan_remake_view(struct plan *plan, cordon_error *error)
{
    return remake_view(plan, plan->needs_broker, plan->leaves_out_caches, error);
}

int plan_leave_out_root(struct plan *plan, const char *gap, cordon_error *error)
{
    plan->root.is_left_out = true;
    if (!(plan->root.gap = strdup(gap)))
        return fail_memory(error);
    return plan_remake_view(plan, error);
}

int plan_leave_out_caches(struct plan *plan, cordon_error *error)
{
    return remake_view(plan, plan->needs_broker, true, error);
}
