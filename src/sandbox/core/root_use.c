#include "sandbox/core/root_use.h"

#include "base/text.h"

int root_use_fit_plan(struct keeper *keeper, cordon_error *error)
{
    struct offer *offer = &keeper->instance.offer;
    if (!keeper->plan->root.is_on || (offer->capabilities & CAN(PRIVATE_ROOT)))
        return 0;
    return plan_leave_out_root(keeper->plan, offer_gap(offer, CAN_PRIVATE_ROOT), error);
}

/* Of all that can be refused, only the limit on processes is harder to hold with many accounts. */
static bool may_be_cause(const struct keeper *keeper, const cordon_error *failure)
{
    if (failure->code == CORDON_ERROR_REFUSED)
        return keeper->plan->required & ~keeper->instance.offer.capabilities & CAN(LIMIT_PIDS);
    return failure->code == CORDON_ERROR_UNAVAILABLE || failure->code == CORDON_ERROR_SYSTEM;
}

bool root_use_falls_back(struct keeper *keeper, const cordon_error *cause)
{
    struct plan *plan = keeper->plan;
    bool may_lack = !(plan->required & CAN(PRIVATE_ROOT)) ||
                    (plan->isolation.mode >= MODE_PERMISSIVE && cause->code != CORDON_ERROR_REFUSED);
    cordon_error error;
    if (!plan->root.is_on || !may_lack || !may_be_cause(keeper, cause))
        return false;
    strings_add_format(&plan->notices, "the sandbox has no private root: %s", cause->message);
    return plan_leave_out_root(plan, cause->message, &error) == 0;
}

const char *root_use_gap(const struct keeper *keeper)
{
    return keeper->plan->root.gap ? keeper->plan->root.gap : "start one with --private-root";
}

bool root_use_is_default_user(const struct keeper *keeper, const char *user)
{
    char digits[DECIMAL_SIZE];
    return !user || text_equal(user, keeper->plan->user) ||
           text_equal(user, text_decimal(keeper->plan->inner_uid, digits));
}

int root_use_check_user(const struct keeper *keeper, const char *user, cordon_error *error)
{
    if (keeper->plan->root.is_on || root_use_is_default_user(keeper, user))
        return 0;
    return fail(error, CORDON_ERROR_REFUSED, REFUSAL_OF_USER, user, keeper->plan->user, root_use_gap(keeper));
}
