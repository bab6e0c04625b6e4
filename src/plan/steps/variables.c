/* The command's environment, which is built and never inherited. */
#include "plan/steps/steps.h"

#include <string.h>

int step_variables(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    const struct strings *stated = &planner->policy->env;
    (void)error;
    strings_add(&plan->env, "PATH=" DEFAULT_SEARCH_PATH);
    strings_add_format(&plan->env, "HOME=%s", plan->home);
    strings_add_format(&plan->env, "USER=%s", plan->user);
    strings_add_format(&plan->env, "LOGNAME=%s", plan->user);
    if (plan->isolation.tier > TIER_NONE)
        strings_add(&plan->env, "CORDON_SANDBOX=1");
    /* npm keeps the time of its weekly look for a newer npm in the home, so every `npm test` would be a denial. */
    if (plan->isolation.tier > TIER_NONE && planner->policy->net != NET_FULL)
        strings_add(&plan->env, "NPM_CONFIG_UPDATE_NOTIFIER=false");
    /* Root's tar restores owners, and fails where it cannot: a sandbox has only one, and so has a workspace. */
    if (plan->root.is_on ? !plan->workspace_is_empty : plan->uid == 0 && plan->isolation.tier > TIER_NONE)
        strings_add(&plan->env, "TAR_OPTIONS=--no-same-owner");
    for (char **assignment = environ; assignment && *assignment; assignment++)
        if (text_after(*assignment, "PATH=") || environment_is_presentation(*assignment))
            strings_assign(&plan->env, *assignment);
    for (size_t i = 0; i < stated->count; i++)
        environment_assign(&plan->stated_env, stated->items[i]);
    return 0;
}
