#include "sandbox/keeper.h"

#include "base/scope.h"
#include "protocol/tunnel.h"
#include "sandbox/job_state.h"
#include "sandbox/launch.h"
#include "sandbox/network.h"
#include "sandbox/protection_audit.h"
#include "sandbox/staging.h"
#include "sandbox/unsaved_files.h"

void keeper_lose(struct keeper *keeper, const cordon_error *cause)
{
    if (keeper->lost)
        return;
    keeper->lost = true;
    if (keeper->launch_error) {
        *keeper->launch_error = *cause;
        keeper->ready = true; /* ends the wait */
        return;
    }
    gate_attach(keeper->gate, NULL);
    cordon_error explained = *cause;
    if (keeper->tunnel && keeper->provider->diagnose)
        keeper->provider->diagnose(&keeper->instance, &explained);
    channel_close(take_pointer(&keeper->channel));
    for (struct job *job = keeper->jobs; job; job = job->next)
        job_abandon(job, OUTCOME_FAILED, explained.message);
    if (keeper->observer && keeper->observer->lost)
        keeper->observer->lost(keeper->owner, &explained);
}

static int route(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (message->type == GUEST_FAILED)
        return message_get_error(&message->body, error);
    if (message->type == GUEST_READY && !keeper->ready) {
        evidence_get(&message->body, &keeper->evidence);
        keeper->ready = !message->body.failed;
        return 0;
    }
    if (message->type == GUEST_UNSAVED_FOUND) {
        unsaved_note_found(keeper);
        return 0;
    }
    if (message->type == GUEST_REACHED)
        return ceilings_note(keeper, message, error);
    /* The caller may stop on hearing of this, and the keeper with it. */
    if (message->type == COMMAND_STOPPED && keeper->entrusting.link)
        keeper->entrusting.due(keeper);
    if ((message->type & RANGE_MASK) == RANGE_COMMAND) {
        int status = job_handle(keeper, message, error);
        ceilings_follow_jobs(keeper);
        return status;
    }
    if ((message->type & RANGE_MASK) == RANGE_GATE)
        return gate_handle(keeper->gate, message, error);
    return fail(error, CORDON_ERROR_PROTOCOL, "the guest sent a message of the unknown type %u", message->type);
}

static int on_message(void *owner, struct message *message, cordon_error *error)
{
    int status = route(owner, message, error);
    message_discard_fds(message);
    return status;
}

static void on_broken(void *owner, const cordon_error *cause)
{
    struct keeper *keeper = owner;
    const cordon_error *failure = keeper->tunnel ? tunnel_failure(keeper->tunnel) : NULL;
    keeper_lose(keeper, failure ? failure : cause);
}

const struct channel_handler keeper_channel_handler = { .message = on_message, .broken = on_broken };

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
    }
}

static struct keeper *open_with(struct loop *loop, struct plan *plan, struct head_start *head_start,
                                cordon_error *error)
{
    struct keeper *keeper = calloc(1, sizeof(*keeper));
    if (!keeper) {
        plan_free(plan);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *keeper = (struct keeper){ .loop = loop, .plan = plan, .head_start = head_start, .instance.guest.channel = -1 };
    if (try_candidates(plan, keeper_launch, keeper, error) < 0) {
        staging_finish(keeper);
        plan_free(plan);
        free(keeper);
        return NULL;
    }
    keeper->head_start = NULL;
    note_what_is_missing(keeper);
    return keeper;
}

struct keeper *keeper_open(struct loop *loop, struct plan *plan, cordon_error *error)
{
    return open_with(loop, plan, NULL, error);
}

struct keeper *keeper_open_one_shot(struct loop *loop, const cordon_policy *policy, cordon_error *error)
{
    struct head_start head_start = { likeliest_provider(policy), NULL };
    if (head_start.provider && head_start.provider->local && head_start.provider->local->prestart)
        head_start.state = head_start.provider->local->prestart(policy);
    struct plan *plan = plan_make(policy, true, error);
    struct keeper *keeper = plan ? open_with(loop, plan, &head_start, error) : NULL;
    if (head_start.state)
        head_start.provider->destroy(&(struct instance){ .state = head_start.state });
    return keeper;
}

struct usage keeper_usage(struct keeper *keeper)
{
    struct usage usage = keeper->cgroup ? cgroup_usage(keeper->cgroup) : USAGE_UNKNOWN;
    if (keeper->provider->usage && keeper->instance.state)
        keeper->provider->usage(&keeper->instance, &usage);
    ceilings_add_usage(keeper, &usage);
    return usage;
}

void keeper_drop_cgroups(struct keeper *keeper)
{
    while (keeper->slots)
        slot_forget(keeper, keeper->slots);
    cleaner_release(&keeper->cleaner);
    cgroup_destroy(take_pointer(&keeper->files_cgroup));
    cgroup_destroy(take_pointer(&keeper->cgroup));
    cleaner_stop(&keeper->cleaner);
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    for (struct job *job = keeper->jobs; job; job = job->next)
        job_abandon(job, OUTCOME_KILLED, NULL);
    keeper->lost = true;
    /* A result tells of the walls, so it is made while they stand; the audit is repeated once nothing can run. */
    while (keeper->jobs)
        job_finish_now(keeper->jobs);
    cordon_error error;
    if (staging_bring_back(keeper, &error) < 0)
        strings_add(&keeper->plan->notices, error.message);
    keeper_dismantle(keeper);
    staging_finish(keeper);
    audit_guarded_paths(keeper->plan, NULL);
    if (keeper->observer && keeper->observer->closed)
        keeper->observer->closed(keeper->owner, keeper->plan);
    plan_free(keeper->plan);
    free(keeper);
}

void keeper_end_quickly(struct keeper *keeper)
{
    /* A stage is sealed only once its overlay has gone. */
    if (keeper->provider->local && keeper->provider->local->kill && !keeper->stage)
        keeper->provider->local->kill(&keeper->instance);
}

void keeper_finish(struct keeper *keeper)
{
    gate_settle(keeper->gate);
    if (!keeper->jobs)
        keeper_end_quickly(keeper);
    keeper_close(keeper);
}

void keeper_record_denial(struct keeper *keeper, const char *kind, const char *target, const char *rule,
                          const char *remedy)
{
    for (struct job *job = keeper->jobs; job; job = job->next)
        if (job->phase != PHASE_FINISHED)
            job_record_denial(job, kind, target, rule, remedy);
}
