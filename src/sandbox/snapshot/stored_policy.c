#include "sandbox/snapshot/stored_policy.h"

#include "base/scope.h"
#include "policy/policy.h"
#include "workspace/stage/plan_view.h"

/* The workspace is otherwise found from the current directory. One of the host's is never written but by a commit.
 * A private root has no stage, and so gets a private copy of it. */
static int fix_workspace(cordon_policy *policy, const struct plan *plan, const struct snapshot *snapshot,
                         cordon_error *error)
{
    if (plan->workspace_is_empty)
        return cordon_policy_set(policy, "empty_workspace", "true", error);
    int status = cordon_policy_set(policy, "workspace", plan->workspace, error);
    if (status == 0 && !plan->root.is_on &&
        (snapshot_find_part(snapshot, plan->workspace, PART_HOST_FOLDER) ||
         (snapshot->has_processes && stage_is_possible(plan))))
        status = cordon_policy_set(policy, "stage", "true", error);
    return status;
}

/* Files are owned and placed otherwise in a private root, so it no longer depends on what the host can give. */
static int fix_root(cordon_policy *policy, const struct plan *plan, cordon_error *error)
{
    if (plan->root.is_on)
        return cordon_policy_set(policy, "private_root", "true", error);
    setting_forget(policy, "private_root");
    setting_forget(policy, "best_effort_root");
    return 0;
}

int stored_policy_write(const cordon_policy *stated, const struct plan *plan, struct snapshot *snapshot,
                        cordon_error *error)
{
    static const char *const own_keys[] = {
        "from",  "name",         "publish",   "keep_home",       "on",
        "actor", "stage_method", "workspace", "empty_workspace", "best_effort_root"
    };
    AUTO_POLICY cordon_policy *policy = cordon_policy_copy(stated, error);
    if (!policy)
        return -CORDON_ERROR_SYSTEM;
    for (size_t i = 0; i < COUNT_OF(own_keys); i++)
        setting_forget(policy, own_keys[i]);
    policy_drop_tenant_grants(policy);
    policy->has_snapshots_settings = false;
    secret_list_conceal_all(&plan->secrets, &policy->env);
    secret_list_conceal_all(&plan->secrets, &policy->input);
    if (policy->env.failed || policy->input.failed ||
        (policy->label && secret_list_conceal(&plan->secrets, &policy->label) < 0))
        return fail_memory(error);
    int status = fix_workspace(policy, plan, snapshot, error);
    if (status == 0 && snapshot->provider)
        status = fix_root(policy, plan, error);
    if (status == 0 && snapshot->provider) /* otherwise it is another host's to choose */
        status = cordon_policy_set(policy, "provider", snapshot->provider, error);
    if (status == 0)
        policy_put(&snapshot->policy, policy);
    return status;
}

static cordon_policy *decode(const struct snapshot *snapshot, cordon_error *error)
{
    struct cursor bytes = cursor_over(snapshot->policy.data, snapshot->policy.size);
    AUTO_POLICY cordon_policy *policy = policy_get(&bytes, error);
    if (!policy) {
        error_prefix(error, "snapshot %s is from a later version of Cordon", snapshot->id);
        return NULL;
    }
    policy->has_snapshots_settings = true;
    return cordon_policy_set(policy, "from", snapshot->id, error) < 0 ? NULL : take_pointer(&policy);
}

/* Its folders were copies in a work folder, which is its first sandbox's alone. */
cordon_policy *stored_policy_read(const struct snapshot *snapshot, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = decode(snapshot, error);
    if (policy && policy->on_copies)
        error_set(error, CORDON_ERROR_REFUSED, "snapshot %s was taken for a caller on another host: use it from there",
                  snapshot->id);
    return policy && !policy->on_copies ? take_pointer(&policy) : NULL;
}

/* That caller has checked its changes, and the worker has made new copies. */
static cordon_policy *resolve_for_worker(const struct snapshot *snapshot, const cordon_policy *asked,
                                         cordon_error *error)
{
    AUTO_POLICY cordon_policy *stored = decode(snapshot, error);
    AUTO_POLICY cordon_policy *policy = stored ? cordon_policy_copy(asked, error) : NULL;
    if (!policy || cordon_policy_set(policy, "provider", snapshot->provider, error) < 0 ||
        (stored->private_root && cordon_policy_set(policy, "private_root", "true", error) < 0))
        return NULL;
    return take_pointer(&policy);
}

static bool differs(const cordon_policy *a, const cordon_policy *b, const struct policy_option *option)
{
    if (option->type == OPTION_TEXT)
        return !text_equal(*(char **)option_field(a, option), *(char **)option_field(b, option));
    return option_number(a, option) != option_number(b, option);
}

/* These decide where the snapshot's files go, or what they lie on. */
static int check_unchanged(const cordon_policy *stored, const cordon_policy *policy, cordon_error *error)
{
    static const char *const keys[] = { "workspace",    "empty_workspace",  "home",  "keep_home", "stage", "provider",
                                        "private_root", "best_effort_root", "image", "compose" };
    char flag[OPTION_FLAG_SIZE];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct policy_option *option = option_find(keys[i], NULL);
        if (differs(stored, policy, option))
            return fail(error, CORDON_ERROR_INVALID, "a sandbox from a snapshot has the snapshot's --%s: leave it out",
                        option_flag(option, flag));
    }
    if (policy->stage_method == STAGE_COPY)
        return fail(error, CORDON_ERROR_INVALID,
                    "a sandbox from a snapshot stages with an overlay: leave out --stage-method");
    return 0;
}

static cordon_policy *with_changes(const cordon_policy *stored, const cordon_policy *changes, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_copy(stored, error);
    if (!policy || settings_lay_over(policy, changes, error) < 0)
        return NULL;
    strings_add_all(&policy->files, &changes->files);
    strings_add_all(&policy->volumes, &changes->volumes);
    strings_add_all(&policy->headers, &changes->headers);
    strings_add_all(&policy->given_secrets, &changes->given_secrets);
    policy->volume_bytes = changes->volume_bytes;
    policy->on_copies |= changes->on_copies;
    if (!policy->files.failed && !policy->volumes.failed && !policy->headers.failed && !policy->given_secrets.failed)
        return take_pointer(&policy);
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}

cordon_policy *stored_policy_resolve(const struct snapshot *snapshot, const cordon_policy *asked, cordon_error *error)
{
    if (asked->on_copies)
        return resolve_for_worker(snapshot, asked, error);
    AUTO_POLICY cordon_policy *stored = stored_policy_read(snapshot, error);
    if (!stored)
        return NULL;
    if (asked->profile && !text_equal(asked->profile_name, stored->profile_name)) {
        error_set(error, CORDON_ERROR_INVALID, "a sandbox from a snapshot has the snapshot's profile: name no other");
        return NULL;
    }
    AUTO_POLICY cordon_policy *policy =
        asked->has_snapshots_settings ? cordon_policy_copy(asked, error) : with_changes(stored, asked, error);
    if (!policy || check_unchanged(stored, policy, error) < 0)
        return NULL;
    return cordon_policy_set(policy, "from", snapshot->id, error) < 0 ? NULL : take_pointer(&policy);
}
