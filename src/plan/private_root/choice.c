/* Whether the sandbox gets a private root. */
#include "plan/private_root/steps.h"

#include <string.h>

/* Most of these have commands write straight to the host's disk, where other accounts' files would have no owner. */
static const char *obstacle_in_policy(const struct plan *plan)
{
    const cordon_policy *policy = plan->policy;
    if (plan->isolation.tier != TIER_PROCESS)
        return "that takes the native provider: use --tier process, with no --image";
    if (policy->stage)
        return "a stage holds the files of one account: leave out --stage";
    if (policy->keep_home)
        return "a kept home holds the files of one account: leave out --keep-home";
    if (policy->nested)
        return "under --nested, root could change the sandbox's mounts: leave out --nested";
    if (policy->learning)
        return "`cordon learn` has a root of its own";
    return view_find(&plan->view, "/") ? "it cannot take the place of a grant of '/': grant folders beneath that"
                                       : NULL;
}

int private_root_choose(struct planner *planner, cordon_error *error)
{
    struct private_root *root = &planner->plan->root;
    if (root->is_left_out || (!planner->policy->private_root && !planner->policy->best_effort_root))
        return 0;
    const char *gap = obstacle_in_policy(planner->plan);
    if (!gap)
        gap = private_root_examine_host(root);
    root->is_on = !gap;
    return gap && !(root->gap = strdup(gap)) ? fail_memory(error) : 0;
}
