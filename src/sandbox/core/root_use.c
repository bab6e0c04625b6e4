#include "sandbox/core/root_use.h"

#include "base/text.h"

int root_use_fit_plan(struct keeper *keeper, cordon_error *error)
{
    struct offer *offer = &keeper->instance.offer;
    if (!keeper->plan->root.is_on || (offer->capabilities & CAN(PRIVATE_ROOT)))
        return 0;
    return plan_leave_out_root(keeper->plan, offer_gap(offer, CAN_PRIVATE_ROOT), error);
}

bool root_use_falls_back(struct keeper *keeper, const cordon_error *cause)
{
    struct plan *plan = keeper->plan;
    bool may_lack = !(plan->required & CAN(PRIVATE_ROOT)) || plan->isolation.mode >= MODE_PERMISSIVE;
    cordon_error error;
    return plan->root.is_on && keeper->instance.local.root_failed && may_lack &&
           plan_leave_out_root(plan, cause->message, &error) == 0;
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
