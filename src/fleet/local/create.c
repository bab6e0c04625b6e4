#include "fleet/local/create.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/keeper_socket.h"
#include "os/helper.h"
#include "os/program.h"
#include "policy/policy.h"
#include "store/store.h"
#include "workspace/stage/stage.h"

#include <sys/socket.h>

static int request_sandbox(cordon_sandbox *sandbox, const struct buffer *request, bool tied, cordon_error *error)
{
    AUTO_FREE char *id = NULL;
    const struct helper keeper = { .job = "cordon-keeper", .detaches = true };
    pid_t launcher = 0;
    AUTO_CLOSE int socket = helper_connect(&keeper, SOCK_STREAM, &launcher, error);
    if (socket < 0)
        return socket;
    int status =
        message_send(socket, &(struct message){ .type = SANDBOX_CREATE }, request, KEEPER_REPLY_TIMEOUT_MS, error);
    store_sweep(); /* while the keeper works */
    stage_sweep();
    program_wait(launcher);
    if (status < 0 && status != -CORDON_ERROR_GONE)
        return status;
    /* Each step of the keeper's has its own deadline. */
    status = keeper_socket_await(sandbox, socket, -1, &id, error);
    if (status < 0) {
        shutdown(socket, SHUT_WR); /* if the call was cancelled, that is how the keeper learns of it */
        keeper_socket_await_close(socket);
        return status;
    }
    text_print(sandbox->id, sizeof(sandbox->id), "%s", id);
    if (tied)
        sandbox->tether = take_fd(&socket);
    return 0;
}

int local_create(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                 cordon_error *error)
{
    AUTO(buffer_free) struct buffer request = { 0 };
    sandbox->actor = actor_name(policy->actor);
    buffer_put_u32(&request, PROTOCOL_VERSION);
    buffer_put_string(&request, owner);
    buffer_put_string(&request, metadata);
    policy_put(&request, policy);
    buffer_put_string(&request, sandbox->id);
    buffer_put_u64(&request, sandbox->capacity);
    buffer_put_u8(&request, policy->tied);
    return request_sandbox(sandbox, &request, policy->tied, error);
}
