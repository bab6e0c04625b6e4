/* Starting a keeper. It does all the work itself, so that a creator who is killed leaves nothing half made. */
#include "client/sandbox.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/remote/remote.h"
#include "os/helper.h"
#include "os/program.h"
#include "policy/policy.h"
#include "store/store.h"
#include "workspace/stage/stage.h"

#include <string.h>
#include <sys/socket.h>

static int check_labels(const char *owner, const char *metadata, cordon_error *error)
{
    if (owner && strlen(owner) > SANDBOX_OWNER_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the owner is longer than %d bytes", SANDBOX_OWNER_MAX_BYTES);
    if (!metadata)
        return 0;
    if (strlen(metadata) > SANDBOX_METADATA_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the metadata is longer than %d bytes", SANDBOX_METADATA_MAX_BYTES);
    AUTO_JSON json_t *parsed = json_loads(metadata, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(parsed) ? 0 : fail(error, CORDON_ERROR_INVALID, "the metadata is not a JSON object");
}

static int request_sandbox(cordon_sandbox *sandbox, const struct buffer *request, cordon_error *error)
{
    AUTO_FREE char *id = NULL;
    const struct helper keeper = { .job = "cordon-keeper", .detaches = true };
    pid_t launcher = 0;
    AUTO_CLOSE int socket = helper_connect(&keeper, SOCK_STREAM, &launcher, error);
    if (socket < 0)
        return socket;
    int status = message_send(socket, &(struct message){ .type = SANDBOX_CREATE }, request, SANDBOX_PATIENCE_MS, error);
    store_sweep(); /* while the keeper works */
    stage_sweep();
    program_wait(launcher);
    if (status < 0 && status != -CORDON_ERROR_GONE)
        return status;
    /* Each step of the keeper's has its own deadline. */
    status = sandbox_await(sandbox, socket, -1, &id, error);
    if (status < 0) {
        sandbox_await_exit(socket);
        return status;
    }
    text_print(sandbox->id, sizeof(sandbox->id), "%s", id);
    return 0;
}

int sandbox_start(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error)
{
    AUTO(buffer_free) struct buffer request = { 0 };
    AUTO_POLICY cordon_policy *fallback = policy ? NULL : cordon_policy_new(error);
    if (!policy && !(policy = fallback))
        return -CORDON_ERROR_SYSTEM;
    int status = check_labels(owner, metadata, error);
    if (status < 0)
        return status;
    sandbox->actor = actor_name(policy->actor);
    if ((status = remote_create(sandbox, policy, owner, metadata, error)) != 0)
        return status < 0 ? status : 0;
    buffer_put_u32(&request, PROTOCOL_VERSION);
    buffer_put_string(&request, owner);
    buffer_put_string(&request, metadata);
    policy_put(&request, policy);
    buffer_put_string(&request, sandbox->id);
    buffer_put_u64(&request, sandbox->capacity);
    return request_sandbox(sandbox, &request, error);
}

cordon_sandbox *cordon_sandbox_create_for(const cordon_policy *policy, const char *owner, const char *metadata,
                                          cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    return sandbox && sandbox_start(sandbox, policy, owner, metadata, error) == 0 ? take_pointer(&sandbox) : NULL;
}

cordon_sandbox *cordon_sandbox_create(const cordon_policy *policy, cordon_error *error)
{
    return cordon_sandbox_create_for(policy, NULL, NULL, error);
}
