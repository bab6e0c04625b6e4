#include "sandbox/candidates.h"

#include "base/scope.h"

#include <string.h>

static const char *remedy_for(const struct plan *plan)
{
    if (plan->isolation.mode != MODE_STANDARD || plan->config.mode_stated)
        return "`cordon doctor` shows what this host can enforce";
    if (plan->isolation.tier == TIER_PROCESS && plan->config.min_tier <= TIER_BASIC)
        return "see `cordon doctor`, or accept less with --tier basic or --mode permissive";
    return "see `cordon doctor`, or accept less with --mode permissive";
}

int candidates_try(const struct plan *plan, candidate_attempt *attempt, void *context, cordon_error *error)
{
    struct candidate candidates[2 * MAX_PROVIDERS];
    const struct provider *unavailable[2 * MAX_PROVIDERS] = { 0 };
    AUTO(buffer_free) struct buffer reasons = { 0 };
    size_t count = choice_list_candidates(plan, candidates);
    for (size_t i = 0; i < count; i++) {
        const struct provider *provider = candidates[i].provider;
        cordon_error cause;
        size_t earlier = 0;
        while (earlier < i && unavailable[earlier] != provider)
            earlier++;
        int status = earlier < i ? -CORDON_ERROR_UNAVAILABLE : attempt(context, &candidates[i], &cause);
        if (status != -CORDON_ERROR_UNAVAILABLE && status != -CORDON_ERROR_REFUSED) {
            if (status < 0 && error)
                *error = cause;
            return status;
        }
        unavailable[i] = status == -CORDON_ERROR_UNAVAILABLE ? provider : NULL;
        if (earlier == i && !(reasons.size && strstr(reasons.data, cause.message)))
            buffer_add_format(&reasons, "%s: %s; ", provider->name, cause.message);
    }
    if (count == 0)
        buffer_add_format(&reasons, "this version of Cordon has no provider '%s' of that tier; ",
                          plan->policy->provider ? plan->policy->provider : tier_name(plan->isolation.tier));
    return fail(error, CORDON_ERROR_REFUSED, "no provider of tier %s can enforce the policy here. %s%s",
                tier_name(plan->isolation.tier), reasons.data ? reasons.data : "", remedy_for(plan));
}
