#include "plan/plan.h"

#include "base/text.h"
#include "plan/planner.h"
#include "policy/profile.h"

#include <string.h>

static int (*const steps[])(struct survey *, cordon_error *) = {
    /* clang-format off */
    /* Before anything is shown unasked, so that links in writable folders are distrusted. */
    survey_workspace, survey_grants,
    survey_repository, survey_system, survey_ssh_config, survey_devices, survey_identity, survey_names,
    survey_environment, survey_toolchains, survey_unprotected,
    /* From here on, nothing more is shown. */
    survey_git_controls, survey_restrictions, survey_secrets, survey_mount_points, survey_parents, survey_needs,
    /* clang-format on */
};

static int run_steps(struct plan *plan, cordon_error *error)
{
    struct survey survey = { .plan = plan, .policy = plan->policy };
    int status = 0;
    struct looks looks;
    look_begin(&looks);
    for (size_t i = 0; status == 0 && !looks.cause && i < COUNT_OF(steps); i++) {
        looks.forgiving = steps[i] == survey_toolchains; /* a dead network folder on PATH only goes unshown */
        status = steps[i](&survey, error);
    }
    if (look_end(error) < 0)
        status = -CORDON_ERROR_SYSTEM;
    bool starved = survey.writable.failed || survey.linked.failed || plan->unprotected.failed || plan->env.failed ||
                   plan->stated_env.failed || plan->folders_to_make.failed;
    strings_free(&survey.writable);
    strings_free(&survey.linked);
    if (status == 0 && plan->view.failed)
        return fail(error, CORDON_ERROR_LIMIT, "the sandbox would need more than %d mounts, or memory ran out",
                    VIEW_MAX_ENTRIES);
    return status == 0 && starved ? fail_memory(error) : status;
}

/* A policy file or profile may have been written for `create`. */
static void note_unused_recipe(struct plan *plan)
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

struct plan *plan_make(const cordon_policy *policy, bool one_shot, cordon_error *error)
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
    if (!plan->policy || config_load(&plan->config, error) < 0 ||
        isolation_resolve(plan->policy, &plan->config, &plan->isolation, error) < 0 || choose_image(plan, error) < 0 ||
        run_steps(plan, error) < 0) {
        plan_free(plan);
        return NULL;
    }
    if (one_shot)
        note_unused_recipe(plan);
    strings_add_all(&plan->notices, &plan->config.warnings);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    cordon_policy_free(plan->policy);
    config_free(&plan->config);
    free(plan->user);
    free(plan->home);
    free(plan->workspace);
    free(plan->repository);
    free(plan->cwd);
    strings_free(&plan->env);
    strings_free(&plan->stated_env);
    devices_free(&plan->devices);
    view_free(&plan->view);
    strings_free(&plan->folders_to_make);
    for (size_t i = 0; i < plan->guarded_count; i++) {
        free(plan->guarded[i].path);
        free(plan->guarded[i].link_text);
    }
    free(plan->guarded);
    strings_free(&plan->unprotected);
    strings_free(&plan->notices);
    free(plan);
}

bool plan_has_gate(const struct plan *plan)
{
    const cordon_policy *policy = plan->policy;
    return policy->allow_host.count || policy->host_port.count || policy->publish.count;
}

json_t *plan_policy_json(const struct plan *plan)
{
    AUTO_FREE char *stated = cordon_policy_json(plan->policy, NULL);
    AUTO_JSON json_t *policy = stated ? json_loads(stated, 0, NULL) : NULL;
    json_t *settled =
        json_pack("{ss ss ss so so}", "mode", mode_name(plan->isolation.mode), "tier", tier_name(plan->isolation.tier),
                  "net", plan->policy->net == NET_FULL ? "full" : "none", "workspace",
                  json_text(plan->workspace_is_empty ? NULL : plan->workspace), "cwd", json_text(plan->cwd));
    return json_object_update_new(policy, settled) < 0 ? NULL : take_pointer(&policy);
}
