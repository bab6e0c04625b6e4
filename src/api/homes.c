#include "api/homes.h"

#include "base/scope.h"
#include "plan/plan.h"
#include "policy/policy.h"
#include "store/homes.h"

json_t *homes_list(cordon_error *error)
{
    return home_list(error);
}

static int remove_by_name(const char *name, const struct plan *plan, cordon_error *error)
{
    char id[HOME_ID_SIZE];
    home_id(name, plan->workspace_is_empty ? NULL : plan->workspace, id);
    int status = home_remove(id, error);
    if (status != -CORDON_ERROR_NOT_FOUND)
        return status;
    return fail(
        error, CORDON_ERROR_NOT_FOUND,
        "the workspace '%s' has no home '%.80s': `cordon homes` lists each with an id, by which any can be removed",
        plan->workspace, name);
}

int homes_remove(const char *reference, const char *workspace, cordon_error *error)
{
    int status = home_remove(reference, error);
    if (status != -CORDON_ERROR_NOT_FOUND)
        return status;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy || (workspace && cordon_policy_set(policy, "workspace", workspace, error) < 0))
        return -error->code;
    struct plan *plan = plan_make_for_broker(policy, true, error);
    status = plan ? remove_by_name(reference, plan, error) : -error->code;
    plan_free(plan);
    return status;
}
