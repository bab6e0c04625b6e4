#include "sandbox/launch.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "plan/guard_rules.h"
#include "sandbox/checkpoint/keeper_checkpoint.h"
#include "sandbox/core/fallback_limits.h"
#include "sandbox/core/guest_cleanup.h"
#include "sandbox/core/network.h"
#include "sandbox/core/new_folders.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/core/release.h"
#include "sandbox/core/resource_limits.h"
#include "sandbox/core/root_use.h"
#include "sandbox/core/run_record.h"
#include "sandbox/core/sockets.h"
#include "sandbox/core/staging.h"
#include "sandbox/dispatch.h"
#include "sandbox/guard/service.h"
#include "sandbox/guard/setup.h"
#include "sandbox/handshake.h"
#include "sandbox/home/cache_use.h"
#include "sandbox/home/kept_home.h"
#include "sandbox/learn/learning.h"
#include "sandbox/run_requests.h"
#include "sandbox/services.h"
#include "sandbox/snapshot/restore.h"
#include "sandbox/unsaved/unsaved_files.h"
#include "workspace/stage/stage.h"

#include <sys/stat.h>

static bool is_system_config(const char *path)
{
    char real[PATH_MAX];
    return realpath(PLACE_SYSTEM_CONFIG, real) && text_equal(real, path);
}

static int make_own_folders(const struct plan *plan, cordon_error *error)
{
    for (size_t i = 0; i < plan->folders_to_make.count; i++) {
        const char *path = plan->folders_to_make.items[i];
        /* Every user's Cordon looks into the system's config folder, and refuses to run if it cannot. */
        if (make_folders(path, 0700) < 0 || (is_system_config(path) && chmod(path, 0755) < 0))
            return fail_errno(error, "make '%s', in order to keep it from the sandbox", path);
    }
    return 0;
}

/* An earlier provider's stage has taken its part of the old view, and so goes with it. */
static int use_mounts(struct keeper *keeper, cordon_error *error)
{
    if (!keeper->plan->needs_broker)
        return 0;
    stage_close(take_pointer(&keeper->stage));
    return plan_use_mounts(keeper->plan, error);
}

/* An offer depends on the view, and the view on whether the offer has a broker. Only a local provider's can. */
static int probe(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    struct offer *offer = &keeper->instance.offer;
    guard_rules_give_back(keeper->plan);
    int status = provider->local ? 0 : use_mounts(keeper, error);
    if (status < 0 || (status = provider->probe(keeper->plan, offer, error)) < 0)
        return status;
    if (!keeper->plan->needs_broker || (offer->capabilities & CAN(RULES_BY_NAME)))
        return 0;
    *offer = (struct offer){ 0 };
    return (status = use_mounts(keeper, error)) < 0 ? status : provider->probe(keeper->plan, offer, error);
}

/* Asks the provider what it can enforce, and makes on the host what the sandbox is to be shown. */
static int prepare(struct keeper *keeper, const struct candidate *candidate, cordon_error *error)
{
    const struct provider *provider = candidate->provider;
    int status = probe(keeper, provider, error);
    if (status < 0)
        return status;
    /* A resource group is taken for granted here. It is probed by making it, while the provider builds the walls. */
    struct offer expected = keeper->instance.offer;
    expected.capabilities |= provider->local ? CAN_BY_CGROUP : 0;
    if (candidate->must_suffice && (status = offer_check(&expected, keeper->plan, error)) < 0)
        return status;
    if ((status = root_use_fit_plan(keeper, error)) < 0)
        return status;
    if ((status = new_folders_make(keeper, error)) < 0 || (status = cache_use_fit_view(keeper, error)) < 0)
        return status;
    if ((status = make_own_folders(keeper->plan, error)) < 0)
        return status;
    if ((status = kept_home_open(keeper, error)) < 0 || (status = restore_fit_view(keeper, provider, error)) < 0)
        return status;
    status = staging_prepare(keeper, provider, error);
    return status < 0 ? status : guard_setup_prepare(keeper, error);
}

/* A provider may return while the walls are still being built, so that the keeper's own set-up here overlaps that. */
static int start(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    keeper->provider = provider;
    if (keeper->prestarted && keeper->prestarted->provider == provider)
        keeper->instance.state = take_pointer(&keeper->prestarted->state);
    int status = provider->services ? protection_audit_begin_for_good(keeper, error) : 0; /* they start at once */
    if (status < 0 || (status = sockets_open(keeper, provider, error)) < 0 ||
        (status = provider->start(&keeper->instance, error)) < 0)
        return status;
    if ((status = resource_limits_apply(keeper, error)) < 0)
        return status;
    if ((status = fallback_limits_apply(keeper, error)) < 0) /* for what the resource group does not cover */
        return status;
    if ((status = handshake_begin(keeper, error)) < 0)
        return status;
    fallback_limits_follow_jobs(keeper);
    if ((status = network_open_gate(keeper, &dispatch_gate, error)) < 0)
        return status;
    guest_cleanup_open(keeper);
    return 0;
}

/* Waits for the guest's evidence, and judges the offer again, now that it holds only what is really enforced. */
static int verify(struct keeper *keeper, const struct candidate *candidate, cordon_error *error)
{
    int status = handshake_finish(keeper, error);
    if (status < 0 || (status = network_finish_gate(keeper, &dispatch_gate, candidate->must_suffice, error)) < 0)
        return status;
    guest_cleanup_schedule(keeper);
    keeper->capabilities = keeper->instance.offer.capabilities;
    return candidate->must_suffice ? offer_check(&keeper->instance.offer, keeper->plan, error) : 0;
}

/* The guest of a snapshot that keeps processes has been set up, and has shown its walls, once and for all. */
static int rejoin(struct keeper *keeper, const struct candidate *candidate, cordon_error *error)
{
    int status = keeper_checkpoint_check_plan(keeper, error);
    if (status < 0)
        return status;
    keeper->provider = candidate->provider;
    if ((status = keeper->provider->start(&keeper->instance, error)) < 0 ||
        (status = handshake_open(keeper, error)) < 0)
        return status;
    keeper->capabilities = keeper->instance.offer.capabilities;
    return keeper_checkpoint_read(keeper, &dispatch_gate, error);
}

static int start_afresh(struct keeper *keeper, const struct candidate *candidate, cordon_error *error)
{
    int status = start(keeper, candidate->provider, error);
    return status < 0 ? status : verify(keeper, candidate, error);
}

static int launch(struct keeper *keeper, const struct candidate *candidate, cordon_error *error)
{
    int status = prepare(keeper, candidate, error);
    if (status >= 0)
        status = (keeper_checkpoint_is_restoring(keeper) ? rejoin : start_afresh)(keeper, candidate, error);
    if (status >= 0)
        status = keeper->plan->policy->learning ? learning_attach(keeper, error) : unsaved_files_open(keeper, error);
    if (status >= 0)
        status = services_open(keeper, error);
    if (status >= 0 && keeper->plan->one_shot)
        status = run_record_open(keeper, run_requests_accept, error);
    if (status >= 0)
        status = restore_finish(keeper, error);
    if (status >= 0)
        status = kept_home_establish(keeper, error);
    if (status >= 0)
        cache_use_establish(keeper);
    /* Last, because from here on the stage is kept. */
    return status < 0 ? status : staging_establish(keeper, error);
}

int launch_attempt(void *context, const struct candidate *candidate, cordon_error *error)
{
    struct keeper *keeper = context;
    keeper->instance =
        (struct instance){ .plan = keeper->plan,
                           .cleaner = &keeper->cleaner,
                           .notices = &keeper->plan->notices,
                           .local.ceilings = resource_limits_with_defaults(&keeper->plan->policy->limits),
                           .guest.channel = -1,
                           .local.host_uid = keeper->plan->uid };
    keeper->ready = keeper->lost = false;
    int status = launch(keeper, candidate, error);
    if (status < 0) {
        launch_undo(keeper);
        keeper->provider = NULL;
    }
    bool tries_again = status < 0 && (staging_falls_back(keeper, error) || cache_use_falls_back(keeper, error) ||
                                      root_use_falls_back(keeper, error));
    return tries_again ? launch_attempt(keeper, candidate, error) : status;
}

void launch_undo(struct keeper *keeper)
{
    learning_detach(keeper);
    unsaved_files_close(keeper);
    services_close(keeper);
    release_resources(keeper);
    kept_home_close(keeper);
    guard_service_close(take_pointer(&keeper->guard));
}
