#include "sandbox/keeper.h"

#include "base/scope.h"
#include "network/gate.h"
#include "sandbox/core/new_folders.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/core/release.h"
#include "sandbox/core/staging.h"
#include "sandbox/job/job_end.h"
#include "sandbox/job/job_start.h"
#include "sandbox/launch.h"
#include "sandbox/run_requests.h"
#include "sandbox/services.h"

static void note_what_is_missing(struct keeper *keeper)
{
    struct plan *plan = keeper->plan;
    AUTO(buffer_free) struct buffer names = { 0 };
    if (plan->isolation.mode == MODE_DISABLED) {
        capabilities_describe(plan->required & ~keeper->capabilities, &names);
        strings_add_format(&plan->notices, "mode disabled: the command runs without isolation%s%s",
                           names.size ? ", and without what the policy asks for: " : "", names.size ? names.data : "");
    } else if (plan->required & ~keeper->capabilities) {
        capabilities_describe(plan->wanted & ~keeper->capabilities, &names);
        strings_add_format(&plan->notices, "mode permissive: running under %s (tier %s) without: %s",
                           keeper->provider->name, tier_name(keeper->provider->tier), names.data ? names.data : "");
    } else if (plan->isolation.tier > TIER_PROCESS && keeper->provider->tier < plan->isolation.tier) {
        strings_add_format(&plan->notices, "mode permissive: running under %s (tier %s), and not at the tier %s",
                           keeper->provider->name, tier_name(keeper->provider->tier), tier_name(plan->isolation.tier));
    }
}

static struct keeper *open_with(struct loop *loop, struct plan *plan, struct prestarted *prestarted,
                                cordon_error *error)
{
    struct keeper *keeper = calloc(1, sizeof(*keeper));
    if (!keeper) {
        plan_free(plan);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *keeper = (struct keeper){ .loop = loop, .plan = plan, .prestarted = prestarted, .instance.guest.channel = -1 };
    if (candidates_try(plan, launch_attempt, keeper, error) < 0) {
        staging_finish(keeper);
        new_folders_remove(plan);
        plan_free(plan);
        free(keeper);
        return NULL;
    }
    keeper->prestarted = NULL;
    note_what_is_missing(keeper);
    protection_audit_tell_earlier_findings(plan);
    return keeper;
}

struct keeper *keeper_open(struct loop *loop, struct plan *plan, cordon_error *error)
{
    return open_with(loop, plan, NULL, error);
}

struct keeper *keeper_open_one_shot(struct loop *loop, const cordon_policy *policy, cordon_error *error)
{
    struct prestarted prestarted = { choice_likeliest_provider(policy), NULL };
    if (prestarted.provider && prestarted.provider->local && prestarted.provider->local->prestart)
        prestarted.state = prestarted.provider->local->prestart(policy);
    protection_audit_finish_abandoned();
    struct plan *plan = plan_make_for_broker(policy, true, error);
    struct keeper *keeper = plan ? open_with(loop, plan, &prestarted, error) : NULL;
    if (prestarted.state)
        prestarted.provider->destroy(&(struct instance){ .state = prestarted.state });
    return keeper;
}

struct job *keeper_start_job(struct keeper *keeper, struct command *command, int fds[JOB_FD_COUNT],
                             const struct job_listener *listener, void *owner, cordon_error *error)
{
    struct keeper *service = services_route(keeper, command->service, error);
    if (service)
        return job_start(service, &keeper->last_job_number, command, fds, listener, owner, error);
    job_close_fds(fds);
    command_free(command);
    return NULL;
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    /* A result describes the walls, so it is made while they stand. */
    job_end_all_now(keeper);
    cordon_error error;
    if (staging_fetch_changes(keeper, NULL, &error) < 0)
        strings_add(&keeper->plan->notices, error.message);
    launch_undo(keeper);
    staging_finish(keeper);
    run_requests_close(keeper);
    if (keeper->listener && keeper->listener->closed)
        keeper->listener->closed(keeper->owner, keeper->plan);
    plan_free(keeper->plan);
    free(keeper);
}

void keeper_finish(struct keeper *keeper)
{
    gate_settle(keeper->gate);
    if (!keeper->jobs)
        release_early(keeper);
    keeper_close(keeper);
}
