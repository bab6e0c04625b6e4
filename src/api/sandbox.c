#include "api/sandbox.h"

#include "base/scope.h"
#include "base/units.h"
#include "client/keeper_socket.h"
#include "client/sandbox_connection.h"
#include "fleet/local/create.h"
#include "fleet/local/destroy.h"
#include "fleet/remote/remote.h"
#include "policy/config.h"
#include "policy/network_change.h"
#include "policy/policy.h"
#include "workspace/stage/stage.h"

#include <string.h>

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

/* No connection outlasts the making of a sandbox on another host, so its tie comes afterwards. */
static int tie_remote(cordon_sandbox *sandbox, cordon_error *error)
{
    int tether = sandbox_tether(sandbox, error);
    if (tether < 0) {
        cordon_sandbox_destroy(sandbox, NULL);
        return tether;
    }
    sandbox->tether = tether;
    return 0;
}

int sandbox_start(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error)
{
    AUTO_POLICY cordon_policy *fallback = policy ? NULL : cordon_policy_new(error);
    if (!policy && !(policy = fallback))
        return -CORDON_ERROR_SYSTEM;
    int status = check_labels(owner, metadata, error);
    if (status < 0)
        return status;
    status = remote_create(sandbox, policy, owner, metadata, error);
    if (status == 0)
        return local_create(sandbox, policy, owner, metadata, error);
    return status < 0 ? status : policy->tied ? tie_remote(sandbox, error) : 0;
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

int cordon_sandbox_destroy(cordon_sandbox *sandbox, cordon_error *error)
{
    int status = remote_destroy(sandbox, error);
    if (status < 0)
        return status;
    sandbox->host[0] = '\0'; /* all that is left of it is here */
    return local_destroy(sandbox, error);
}

char *cordon_sandbox_inspect(cordon_sandbox *sandbox, cordon_error *error)
{
    stage_sweep();
    json_t *report = sandbox_describe(sandbox, remote_refresh(sandbox->id, NULL) == 0, error);
    return report ? json_finish(report, error) : NULL;
}

int sandbox_check_handle(const char *id_or_name, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    bool is_prefix = !sandbox_id_valid(id_or_name) && !id_or_name[strspn(id_or_name, "0123456789abcdef")];
    return is_prefix && sandbox_find_record(id_or_name, &record, NULL) == 0
               ? record_check_handle(&record, id_or_name, error)
               : 0;
}

int sandbox_tether(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    int status = socket < 0 ? socket : keeper_socket_request(sandbox, socket, SANDBOX_TETHER, NULL, NULL, error);
    return status < 0 ? status : take_fd(&socket);
}

int cordon_sandbox_extend(cordon_sandbox *sandbox, const char *ttl, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    uint64_t ttl_ms = 0;
    int status = parse_duration_ms(ttl ? ttl : "", &ttl_ms, error);
    if (status == 0 && ttl_ms == 0)
        status = fail(error, CORDON_ERROR_INVALID, "it must be above zero");
    if (status < 0) {
        error_prefix(error, "ttl");
        return status;
    }
    buffer_put_string(&body, sandbox->actor);
    buffer_put_u64(&body, ttl_ms);
    if ((status = sandbox_request(sandbox, SANDBOX_EXTEND, &body, NULL, error)) == 0)
        remote_refresh(sandbox->id, NULL);
    return status;
}

static int request_as_actor(cordon_sandbox *sandbox, uint16_t type, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, sandbox->actor);
    int status = sandbox_request(sandbox, type, &body, NULL, error);
    if (status == 0)
        remote_refresh(sandbox->id, NULL);
    return status;
}

int cordon_sandbox_pause(cordon_sandbox *sandbox, cordon_error *error)
{
    return request_as_actor(sandbox, SANDBOX_PAUSE, error);
}

int cordon_sandbox_resume(cordon_sandbox *sandbox, cordon_error *error)
{
    return request_as_actor(sandbox, SANDBOX_RESUME, error);
}

/* The keeper holds a sandbox to the mode that it started in. This is for a config that has been tightened since. */
static int check_config(const struct host_change *change, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    int status = config_load(&config, error);
    if (status == 0 && config.mode_stated && config.mode == MODE_STRICT)
        return fail(error, CORDON_ERROR_REFUSED, "the mode strict refuses every network grant, and so %s",
                    change->text);
    return status;
}

static int change_rules(cordon_sandbox *sandbox, const char *host, bool revokes, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct host_change change;
    int status = host_change_parse(host ? host : "", revokes, &change, error);
    if (status < 0 || (!revokes && (status = check_config(&change, error)) < 0))
        return status;
    buffer_put_string(&body, sandbox->actor);
    buffer_put_string(&body, change.text);
    if ((status = sandbox_request(sandbox, revokes ? SANDBOX_REVOKE : SANDBOX_ALLOW, &body, NULL, error)) == 0)
        remote_refresh(sandbox->id, NULL);
    return status;
}

int cordon_sandbox_allow(cordon_sandbox *sandbox, const char *host, cordon_error *error)
{
    return change_rules(sandbox, host, false, error);
}

int cordon_sandbox_revoke(cordon_sandbox *sandbox, const char *host, cordon_error *error)
{
    return change_rules(sandbox, host, true, error);
}
