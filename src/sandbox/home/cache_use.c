#include "sandbox/home/cache_use.h"

#include "base/scope.h"
#include "os/kernel.h"
#include "protocol/file_api.h"
#include "workspace/stage/stage.h"

/* A stage has taken its part of the old view, and so goes with it. */
static int leave_out(struct keeper *keeper, const char *cause, cordon_error *error)
{
    stage_close(take_pointer(&keeper->stage));
    if (!(keeper->plan->required & CAN(CACHES)))
        strings_add_format(&keeper->plan->notices, "the host's package caches are not shown: %s", cause);
    return plan_leave_out_caches(keeper->plan, error);
}

int cache_use_fit_view(struct keeper *keeper, cordon_error *error)
{
    struct offer *offer = &keeper->instance.offer;
    const char *gap = offer->gaps[CAN_CACHES];
    if (keeper->plan->leaves_out_caches)
        offer_withdraw(offer, CAN(CACHES), "their overlay cannot be mounted here: leave out --caches");
    if (!keeper->plan->policy->caches || (offer->capabilities & CAN(CACHES)) || !view_has_caches(&keeper->plan->view))
        return 0;
    return leave_out(keeper, gap ? gap : "this provider has no overlays", error);
}

bool cache_use_falls_back(struct keeper *keeper, const cordon_error *cause)
{
    struct plan *plan = keeper->plan;
    bool may_lack = !(plan->required & CAN(CACHES)) || plan->isolation.mode >= MODE_PERMISSIVE;
    cordon_error error;
    return keeper->instance.local.caches_failed && may_lack && leave_out(keeper, cause->message, &error) == 0;
}

void cache_use_establish(struct keeper *keeper)
{
    bool is_asked_already = keeper->stage && keeper->stage->kind == STAGE_KIND_OVERLAY;
    if (view_has_caches(&keeper->plan->view) && !is_asked_already && kernel_has_syscall_listeners())
        channel_post(keeper->channel, FILES_EMULATE_RENAMES, 0, NULL);
}
