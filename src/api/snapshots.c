#include "api/snapshots.h"

#include "base/scope.h"
#include "client/keeper_socket.h"
#include "client/sandbox_connection.h"
#include "fleet/placement/placement.h"
#include "fleet/remote/remote_snapshots.h"
#include "policy/policy.h"
#include "policy/ssh_hosts.h"
#include "protocol/keeper.h"
#include "sandbox/snapshot/stored_policy.h"
#include "store/snapshot/catalogue.h"
#include "workspace/snapshot/other_owners.h"
#include "workspace/snapshot/verification.h"

#include <sys/socket.h>

/* The keeper may finish before it hears that the call was cancelled. Then the snapshot exists, and its caller is told.
 */
static int await_snapshot(cordon_sandbox *sandbox, int socket, bool is_passing, char **report, cordon_error *error)
{
    cordon_error cause;
    int status = keeper_socket_await(sandbox, socket, -1, report, &cause);
    if (status < 0 && cause.system_errno == ECANCELED && !is_passing && shutdown(socket, SHUT_WR) == 0 &&
        keeper_socket_await(sandbox, socket, KEEPER_REPLY_TIMEOUT_MS, report, NULL) == 0)
        return 0;
    if (status < 0 && error)
        *error = cause;
    return status;
}

/* It takes as long as there is to copy. Closing the socket calls it off. */
static int request_snapshot(cordon_sandbox *sandbox, int socket, const char *name, bool is_passing, char **report,
                            cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, sandbox->actor);
    buffer_put_string(&body, name);
    buffer_put_u8(&body, is_passing);
    int status = keeper_socket_request(sandbox, socket, SANDBOX_PING, NULL, NULL, error);
    if (status == 0)
        status =
            message_send(socket, &(struct message){ .type = SANDBOX_SNAPSHOT }, &body, KEEPER_REPLY_TIMEOUT_MS, error);
    return status < 0 ? status : await_snapshot(sandbox, socket, is_passing, report, error);
}

/* The name is the caller's to keep. Returns the caller's side of the snapshot. */
static struct snapshot *take_on_host(cordon_sandbox *sandbox, int socket, const char *name, bool is_passing,
                                     cordon_error *error)
{
    AUTO_FREE char *report = NULL;
    cordon_error cause;
    AUTO_SNAPSHOT *snapshot = remote_snapshots_begin(sandbox, name, is_passing, &cause);
    if (snapshot && request_snapshot(sandbox, socket, NULL, is_passing, &report, &cause) >= 0 &&
        remote_snapshots_publish(snapshot, report, &cause) >= 0)
        return take_pointer(&snapshot);
    snapshot_free(take_pointer(&snapshot));
    other_owners_sweep();
    if (error)
        *error = cause;
    return NULL;
}

char *cordon_sandbox_snapshot(cordon_sandbox *sandbox, const char *name, cordon_error *error)
{
    char *report = NULL;
    AUTO_CLOSE int socket = name && sandbox_name_check(name, error) < 0 ? -1 : sandbox_connect(sandbox, error);
    if (socket < 0)
        return NULL;
    other_owners_sweep();
    if (sandbox->host[0]) {
        AUTO_SNAPSHOT *snapshot = take_on_host(sandbox, socket, name, false, error);
        return snapshot ? json_finish(snapshot_report(snapshot), error) : NULL;
    }
    if (request_snapshot(sandbox, socket, name, false, &report, error) < 0)
        other_owners_sweep();
    return report;
}

int snapshots_take_passing(cordon_sandbox *sandbox, char **report, cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    int status = socket < 0 ? socket : request_snapshot(sandbox, socket, NULL, true, report, error);
    return status < 0 ? status : take_fd(&socket);
}

static cordon_sandbox *create_from(const json_t *report, const char *host, cordon_policy *policy,
                                   struct creation_options options, cordon_error *error)
{
    const json_t *metadata = json_object_get(report, "metadata");
    const char *owner = json_member_text(report, "owner");
    AUTO_FREE char *decoded_owner = owner ? json_text_decode(owner) : NULL;
    AUTO_FREE char *metadata_text = metadata ? json_dumps(metadata, JSON_COMPACT) : NULL;
    if ((owner && !decoded_owner) || !metadata_text) {
        error_set(error, CORDON_ERROR_SYSTEM, "cannot read what the sandbox said of its snapshot");
        return NULL;
    }
    if (cordon_policy_set(policy, "from", json_member_text(report, "id"), error) < 0 ||
        cordon_policy_set(policy, "on", host[0] ? host : HOST_LOCAL, error) < 0)
        return NULL;
    options.owner = options.owner ? options.owner : decoded_owner;
    options.metadata = options.metadata ? options.metadata : metadata_text;
    return long_lived_create(policy, &options, error);
}

static cordon_sandbox *fork_on_host(cordon_sandbox *sandbox, cordon_policy *policy,
                                    const struct creation_options *options, cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    struct snapshot *snapshot = socket < 0 ? NULL : take_on_host(sandbox, socket, NULL, true, error);
    AUTO_JSON json_t *report = snapshot ? snapshot_report(snapshot) : NULL;
    cordon_sandbox *made = snapshot ? create_from(report, sandbox->host, policy, *options, error) : NULL;
    snapshot_free(snapshot);
    other_owners_sweep();
    return made;
}

/* The snapshot passes with the connection, by when the new sandbox holds its layers. */
cordon_sandbox *snapshots_fork(cordon_sandbox *sandbox, const cordon_policy *changes,
                               const struct creation_options *options, cordon_error *error)
{
    AUTO_FREE char *text = NULL;
    if (changes && (changes->from || changes->on)) {
        error_set(error, CORDON_ERROR_INVALID, "a fork starts from its sandbox, on the same host: leave out --%s",
                  changes->from ? "from" : "on");
        return NULL;
    }
    AUTO_POLICY cordon_policy *policy = cordon_policy_copy(changes, error);
    if (!policy)
        return NULL;
    policy->tied = changes && changes->tied;
    if (!policy_states(policy, "actor") && cordon_policy_set(policy, "actor", sandbox->actor, error) < 0)
        return NULL;
    if (sandbox->host[0])
        return fork_on_host(sandbox, policy, options, error);
    AUTO_CLOSE int socket = snapshots_take_passing(sandbox, &text, error);
    if (socket < 0)
        return NULL;
    AUTO_JSON json_t *report = json_loads(text, 0, NULL);
    return create_from(report, sandbox->host, policy, *options, error);
}

cordon_sandbox *cordon_sandbox_fork(cordon_sandbox *sandbox, const cordon_policy *changes, cordon_error *error)
{
    return snapshots_fork(sandbox, changes, &(struct creation_options){ 0 }, error);
}

static int read_filter(const char *text, struct snapshot_filter *filter, cordon_error *error)
{
    const char *value;
    if ((value = text_after(text, "owner=")))
        filter->owner = value;
    else if ((value = text_after(text, "sandbox=")))
        filter->sandbox = value;
    else if ((value = text_after(text, "name=")))
        filter->name = value;
    else
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not a filter: use NAME=VALUE with owner, sandbox or name",
                    text);
    return 0;
}

char *cordon_snapshots(const char *const *filters, cordon_error *error)
{
    struct snapshot_filter filter = { 0 };
    for (size_t i = 0; filters && filters[i]; i++)
        if (read_filter(filters[i], &filter, error) < 0)
            return NULL;
    if (!filter.owner) /* one owner's list is not to cost what all the others have */
        other_owners_sweep();
    json_t *reports = catalogue_list(&filter, error);
    return reports ? json_finish(reports, error) : NULL;
}

char *cordon_snapshot_inspect(const char *id_or_name, cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = catalogue_read(id_or_name ? id_or_name : "", error);
    return snapshot ? json_finish(snapshot_report(snapshot), error) : NULL;
}

/* Its profile may prefer another host, which would not have the snapshot. */
cordon_policy *cordon_snapshot_policy(const char *id_or_name, cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = catalogue_read(id_or_name ? id_or_name : "", error);
    AUTO_POLICY cordon_policy *policy = snapshot ? stored_policy_read(snapshot, error) : NULL;
    if (!policy ||
        (!snapshot->host && placement_is_asked(policy) && cordon_policy_set(policy, "on", HOST_LOCAL, error) < 0))
        return NULL;
    return take_pointer(&policy);
}

int cordon_snapshot_remove(const char *id_or_name, cordon_error *error)
{
    cordon_error cause;
    AUTO_SNAPSHOT *snapshot = catalogue_read(id_or_name ? id_or_name : "", &cause); /* a damaged one goes too */
    int status = snapshot && snapshot->host ? remote_snapshots_remove(snapshot, error ? error : &cause) : 0;
    if (status >= 0)
        status = catalogue_remove(id_or_name ? id_or_name : "", error);
    other_owners_sweep();
    return status;
}

int snapshots_usage(const char *owner, uint64_t *count, uint64_t *bytes, cordon_error *error)
{
    return catalogue_usage(owner, count, bytes, error);
}

int snapshots_verify(const char *id_or_name, cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = catalogue_open(id_or_name, error);
    if (!snapshot)
        return -error->code;
    int status = verification_read_all(snapshot, error);
    return status == 0 && snapshot->host ? remote_snapshots_verify(snapshot, error) : status;
}
