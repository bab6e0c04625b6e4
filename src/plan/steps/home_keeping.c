/* Marks the private home for --keep-home. The keeper gives it a source: see sandbox/home/kept_home.h. */
#include "plan/steps/steps.h"

int step_home_keeping(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    if (!planner->policy->keep_home)
        return 0;
    AUTO_RESOLUTION found;
    resolve(plan->home, &found);
    const struct entry *home = view_find(&plan->view, found.real);
    if (!home || home->kind != ENTRY_PRIVATE || !text_equal(home->path, found.real))
        return fail(error, CORDON_ERROR_INVALID,
                    "keep_home: there is no private home to keep, since the rule '%s' is for '%s' itself: name "
                    "folders beneath it, or keep none with --keep-home ''",
                    home ? origin_name(home->origin) : "default", found.real);
    plan->view.entries[home - plan->view.entries].is_home_to_keep = true;
    plan->required |= CAN(KEPT_HOME);
    return 0;
}
