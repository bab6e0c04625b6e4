/* A long-lived sandbox on another host. Its id is chosen and recorded here before anything is sent, so that whatever
 * becomes of the connection, there is a name under which to ask for it and to destroy it. */
#include "fleet/remote/remote.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "fleet/remote/launch.h"
#include "fleet/remote/mirror_sync.h"
#include "fleet/remote/place.h"
#include "fleet/remote/remote_snapshots.h"
#include "os/clock.h"
#include "policy/policy.h"
#include "policy/profile_use.h"
#include "store/sandbox_folder.h"
#include "store/state_folder.h"
#include "workspace/stage/review.h"

#include <string.h>

/* A request that makes no sense leaves no record. */
static int check_request(const cordon_policy *policy, cordon_error *error)
{
    AUTO(strings_free) struct strings inputs = { 0 };
    int status = policy->name ? sandbox_name_check(policy->name, error) : 0;
    return status < 0 ? status : profile_inputs(policy->profile, &policy->input, &inputs, error);
}

static char *first_details(const struct remote_launch *launch, const char *id, cordon_error *error)
{
    const cordon_policy *policy = launch->plan->policy;
    const struct host *host = host_table_find(&launch->plan->config.hosts, launch->host, error);
    if (!host)
        return NULL;
    return json_finish(
        json_pack("{s{ss sb sb so}}", "remote", "ssh", host->ssh, "implicit_stage", !policy->stage, "follows_caller",
                  !policy->cwd && !policy_wants_stack(policy), "shell",
                  json_sprintf("ssh -t %s %s exec %s -- sh", host->ssh, host->cordon ? host->cordon : "cordon", id)),
        error);
}

/* The expiry is a guess until the host has stated its own. */
static int open_record(const struct remote_launch *launch, const char *id, const char *owner, const char *metadata,
                       cordon_error *error)
{
    const struct plan *plan = launch->plan;
    const cordon_policy *policy = plan->policy;
    AUTO_FREE char *details = first_details(launch, id, error);
    struct record record = {
        .name = policy->name,
        .profile = policy->profile ? policy->profile->id : NULL,
        .host = launch->host,
        .actor = actor_name(policy->actor),
        .workspace = plan->workspace_is_empty ? NULL : plan->workspace,
        .owner = owner,
        .metadata = metadata,
        .details = details,
        .expires_at_ms = clock_wall_ms() + (int64_t)(policy->ttl_ms ? policy->ttl_ms : DEFAULT_TTL_MS),
        .staged = stage_is_possible(plan),
    };
    memcpy(record.id, id, sizeof(record.id));
    AUTO_STORE struct store *store = details ? store_open(error) : NULL;
    if (!store)
        return -error->code;
    int status = transaction_begin(store, error);
    if (status == 0 && (status = store_add(store, &record, error)) == 0)
        status = store_advance(store, id, STATE_PROVISIONING, NULL, NULL, error);
    return transaction_end(store, status, error);
}

static void send_notices(const struct remote_launch *launch, cordon_sandbox *sandbox)
{
    struct plan *plan = launch->plan;
    if (plan->policy->stage)
        strings_add_format(&plan->notices, "changes are staged as %s: `cordon diff %s`, then commit or discard",
                           plan->id, plan->id);
    else if (stage_is_possible(plan))
        strings_add_format(&plan->notices,
                           "the workspace on '%s' is a copy: its changes come back as stage %s when the sandbox ends",
                           launch->host, plan->id);
    for (size_t i = 0; i < plan->notices.count; i++)
        sandbox_notify(sandbox, plan->notices.items[i]);
}

static int record_start(struct remote_launch *launch, const json_t *reply, cordon_error *error)
{
    static const char *const places[] = { "workspace", "copy" };
    const char *id = launch->plan->id;
    int status = remote_launch_keep_stage(launch, error);
    host_index_set(id, launch->host);
    for (size_t i = 0; status == 0 && i < COUNT_OF(places); i++)
        status = mirror_note(id, places[i], json_pack("s?", json_member_text(reply, places[i])), error);
    return status < 0 ? status : mirror_sync(&launch->link, id, false, NULL, error);
}

static int fail_creation(struct remote_launch *launch, const char *id, bool may_exist, cordon_error *error)
{
    const cordon_error cause = *error;
    if (may_exist) {
        mirror_note(id, "destroy_requested_by", json_string(actor_name(ACTOR_ATM)), NULL);
        mirror_note(id, "unreachable", json_text(cause.message), NULL);
        return fail(error, cause.code,
                    "%s. Sandbox %s may exist there; it is destroyed when the host is next asked, or at the end of its "
                    "TTL",
                    cause.message, id);
    }
    if (stage_is_possible(launch->plan))
        stage_update_record(id, false, NULL);
    /* A full host is no failure: the sandbox may yet be made elsewhere, under another id. */
    mirror_end(id,
               &(struct termination){ error_is_no_room(&cause) ? STATE_DESTROYING : STATE_FAILED, NULL, cause.message },
               NULL);
    return -(int)cause.code;
}

static int provision(struct remote_launch *launch, cordon_sandbox *sandbox, const char *id, cordon_error *error)
{
    AUTO_JSON json_t *reply = NULL;
    if (remote_launch_send_files(launch, id, error) < 0)
        return fail_creation(launch, id, false, error);
    if (remote_launch_start(launch, &(struct notice_listener){ sandbox_notify, sandbox }, &reply, error) < 0)
        return fail_creation(launch, id, host_link_was_lost(error) && error->code == CORDON_ERROR_TIMEOUT, error);
    if (record_start(launch, reply, error) < 0)
        return fail_creation(launch, id, true, error);
    send_notices(launch, sandbox);
    memcpy(sandbox->id, id, SANDBOX_ID_SIZE);
    text_print(sandbox->host, sizeof(sandbox->host), "%s", launch->host);
    return 0;
}

/* The folder is held meanwhile, which tells others that the record has a creator. */
static int create_on(const char *host, struct snapshot *from, cordon_sandbox *sandbox, const cordon_policy *policy,
                     const char *owner, const char *metadata, cordon_error *error)
{
    AUTO(remote_launch_free) struct remote_launch launch;
    char id[SANDBOX_ID_SIZE] = "";
    int status = remote_launch_plan(&launch, host, policy, false, error);
    if (status < 0)
        return status;
    launch.plan->restored = from;
    AUTO_CLOSE int state = state_folder_open(error);
    AUTO_CLOSE int folder = state < 0 ? state : sandbox_folder_claim(state, id, error);
    if (folder < 0)
        return folder;
    if ((status = open_record(&launch, id, owner, metadata, error)) == 0)
        status = provision(&launch, sandbox, id, error);
    if (status == 0)
        remote_snapshots_keep_policy(&launch, policy);
    sandbox_folder_remove(state, id);
    return status;
}

static int place_and_create(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner,
                            const char *metadata, cordon_error *error)
{
    AUTO(placement_free) struct placement placement = { 0 };
    int status = remote_place(policy, &placement, error);
    if (status < 0 || host_is_local(placement.host))
        return status;
    return (status = create_on(placement.host, NULL, sandbox, policy, owner, metadata, error)) < 0 ? status : 1;
}

/* A snapshot decides the host, whatever the profile prefers. */
static int create_from(cordon_sandbox *sandbox, const cordon_policy *asked, const char *owner, const char *metadata,
                       cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = NULL;
    AUTO_POLICY cordon_policy *policy = NULL;
    int status = remote_snapshots_resolve(asked, &snapshot, &policy, error);
    if (status < 0 || !policy || (status = check_request(policy, error)) < 0)
        return status;
    return (status = create_on(snapshot->host, snapshot, sandbox, policy, owner, metadata, error)) < 0 ? status : 1;
}

int remote_create(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error)
{
    cordon_error cause;
    sandbox->actor = actor_name(policy->actor);
    if (policy->name)
        remote_refresh(policy->name, NULL); /* the last sandbox of that name may have expired unseen */
    if (!policy->from && !placement_is_asked(policy))
        return 0;
    int status = policy->from ? create_from(sandbox, policy, owner, metadata, &cause) : check_request(policy, &cause);
    if (status == 0 && !policy->from)
        status = place_and_create(sandbox, policy, owner, metadata, &cause);
    /* Others may take a host's last places between the query and the request, and then the next host's. */
    for (int retry = 0; status < 0 && !policy->from && error_is_no_room(&cause) && retry < HOSTS_MAX; retry++)
        status = place_and_create(sandbox, policy, owner, metadata, &cause);
    if (status < 0 && error)
        *error = cause;
    return status;
}
