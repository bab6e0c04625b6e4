/* One-shot sandboxes, on whichever host. */
#include "fleet/local/spawn.h"
#include "client/inherit.h"
#include "client/receipt.h"
#include "fleet/remote/remote.h"
#include "os/cancel.h"

/* A shallow copy. */
static cordon_command under_policy(const cordon_command *command, const cordon_policy *policy)
{
    cordon_command governed = command ? *command : (cordon_command){ 0 };
    governed.policy = policy;
    return governed;
}

cordon_exec *cordon_spawn(const cordon_policy *policy, const cordon_command *command, cordon_error *error)
{
    if (!command || command->wire.detach) {
        error_set(error, CORDON_ERROR_INVALID,
                  command ? "only a long-lived sandbox can run a detached command" : "there is no command to run");
        return NULL;
    }
    local_spawn_join(false);
    cordon_command governed = under_policy(command, policy);
    cordon_exec *remote = NULL;
    if (inherit_policy_descriptors(&governed, error) < 0)
        return NULL;
    if (remote_spawn(policy, &governed, &remote, error) != 0)
        return remote;
    return local_spawn(&governed, error);
}

cordon_result *cordon_run(const cordon_policy *policy, const cordon_command *command, cordon_error *error)
{
    cordon_error cause;
    cordon_exec *exec = cordon_spawn(policy, command, &cause);
    cordon_result *result = exec ? cordon_exec_wait(exec, &cause) : NULL;
    if (!result) {
        cordon_command governed = under_policy(command, policy);
        result = exec ? exec_failure(exec, &cause) : result_of_refusal(&governed, &cause);
        if (error)
            *error = cause;
    }
    cordon_exec_free(exec);
    return result;
}

void cordon_cancel_on(int fd)
{
    cancel_set_fd(fd);
}

void cordon_shutdown(void)
{
    local_spawn_join(true);
}
