#include "fleet/remote/remote_snapshots.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "fleet/remote/mirror.h"
#include "fleet/wire/protocol.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "policy/policy.h"
#include "sandbox/snapshot/stored_policy.h"
#include "store/snapshot/catalogue.h"
#include "store/snapshot/draft.h"
#include "store/snapshot/own_files.h"
#include "workspace/stage/restored_copy.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

/* The kept policy's file: this version, and the policy as a snapshot has it. */
enum { KEPT_POLICY_FORMAT = 1, KEPT_POLICY_MAX_BYTES = 16 << 20 };

void remote_snapshots_keep_policy(const struct remote_launch *launch, const cordon_policy *stated)
{
    struct snapshot described = { 0 };
    char path[PATH_MAX];
    cordon_error ignored;
    buffer_put_u32(&described.policy, KEPT_POLICY_FORMAT);
    if (stored_policy_write(stated, launch->plan, &described, &ignored) == 0 && !described.policy.failed &&
        host_index_policy_path(launch->plan->id, path))
        (void)file_replace(AT_FDCWD, path, described.policy.data, described.policy.size, 0600);
    buffer_free(&described.policy);
}

static int read_kept_policy(struct snapshot *snapshot, cordon_error *error)
{
    char path[PATH_MAX];
    if (host_index_policy_path(snapshot->sandbox, path))
        (void)file_read(AT_FDCWD, path, KEPT_POLICY_MAX_BYTES, &snapshot->policy);
    struct cursor bytes = cursor_over(snapshot->policy.data, snapshot->policy.size);
    if (cursor_u32(&bytes) != KEPT_POLICY_FORMAT)
        return fail(error, CORDON_ERROR_REFUSED,
                    "the policy of sandbox %s is not known here, as for one that another release made: create it again",
                    snapshot->sandbox);
    buffer_drop_front(&snapshot->policy, sizeof(uint32_t));
    return 0;
}

static bool copy_text(char **to, const char *text)
{
    return !text || (*to = strdup(text));
}

static int keep_manifest(struct snapshot *snapshot, cordon_error *error)
{
    AUTO_STAGE *stage = stage_open(snapshot->sandbox, 0, error);
    if (!stage)
        return -CORDON_ERROR_SYSTEM;
    int status = snapshot_draft_open_files(snapshot, error);
    if (status < 0)
        return status;
    snapshot->host_as_of = stage->created;
    return restored_copy_save(stage->dir, snapshot->files) < 0 ? state_folder_fail(error, "store the snapshot") : 0;
}

struct snapshot *remote_snapshots_begin(const cordon_sandbox *sandbox, const char *name, bool is_passing,
                                        cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_SNAPSHOT *snapshot = snapshot_new(error);
    if (!snapshot)
        return NULL;
    if (!mirror_find_open(sandbox->id, &record)) {
        error_set(error, CORDON_ERROR_GONE, "sandbox %s has ended", sandbox->id);
        return NULL;
    }
    memcpy(snapshot->sandbox, record.id, sizeof(snapshot->sandbox));
    snapshot->is_passing = is_passing;
    if (!copy_text(&snapshot->name, name) || !copy_text(&snapshot->host, record.host) ||
        !copy_text(&snapshot->owner, record.owner) || !copy_text(&snapshot->profile, record.profile) ||
        !copy_text(&snapshot->metadata, record.metadata)) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    AUTO_CLOSE int store = read_kept_policy(snapshot, error) < 0 ? -1 : snapshots_open(error);
    if (store < 0 || snapshot_draft_begin(store, snapshot, error) < 0 ||
        (record.staged && keep_manifest(snapshot, error) < 0))
        return NULL;
    return take_pointer(&snapshot);
}

/* A host must not get to stand in for a snapshot that is here already. */
static int take_id(int store, struct snapshot *snapshot, const char *id, cordon_error *error)
{
    cordon_error cause = { 0 };
    AUTO_SNAPSHOT *other = id && sandbox_id_valid(id) ? catalogue_read(id, &cause) : NULL;
    if (cause.code != CORDON_ERROR_NOT_FOUND)
        return fail(error, CORDON_ERROR_PROTOCOL, "host '%s' gave its snapshot no usable id", snapshot->host);
    AUTO_CLOSE int pending = open_folder(store, SNAPSHOT_PENDING);
    if (pending < 0 || filesystem_rename_no_replace(pending, snapshot->id, pending, id) < 0)
        return state_folder_fail(error, "store the snapshot");
    text_print(snapshot->id, sizeof(snapshot->id), "%s", id);
    return 0;
}

static uint64_t size_of(const json_t *report, const char *name)
{
    json_int_t size = json_integer_value(json_object_get(report, name));
    return size > 0 && size < INT64_MAX / 2 ? (uint64_t)size : 0;
}

static int describe(struct snapshot *snapshot, const json_t *report, cordon_error *error)
{
    const char *provider = json_member_text(report, "provider");
    AUTO_JSON json_t *checksums = NULL;
    if (!provider || strlen(provider) > SANDBOX_NAME_MAX || provider[strspn(provider, "abcdefghijklmnopqrstuvwxyz-")])
        return fail(error, CORDON_ERROR_PROTOCOL, "host '%s' named no provider for its snapshot", snapshot->host);
    snapshot->created_at_ms = clock_wall_ms();
    snapshot->has_processes = json_is_true(json_object_get(report, "has_processes"));
    snapshot->remote_bytes = size_of(report, "size_bytes");
    snapshot->added_bytes = size_of(report, "added_bytes");
    if (!copy_text(&snapshot->provider, provider))
        return fail_memory(error);
    return snapshot->files < 0 ? 0 : own_files_seal(snapshot, &checksums, error);
}

int remote_snapshots_publish(struct snapshot *snapshot, const char *report, cordon_error *error)
{
    AUTO_JSON json_t *told = json_loads(report, 0, NULL);
    AUTO_CLOSE int store = snapshots_open(error);
    int status = store < 0 ? store : take_id(store, snapshot, json_member_text(told, "id"), error);
    if (status < 0)
        return status;
    if ((status = describe(snapshot, told, error)) == 0)
        status = snapshot_draft_publish(store, snapshot, error);
    cordon_error ignored;
    if (status < 0 && !snapshot->is_passing)
        remote_snapshots_remove(snapshot, &ignored);
    return status;
}

static int fail_elsewhere(const struct snapshot *snapshot, const char *on, cordon_error *error)
{
    return fail(error, CORDON_ERROR_INVALID, "snapshot %s is on the host '%s', and not on '%s': leave out --on",
                snapshot->id, snapshot->host ? snapshot->host : HOST_LOCAL, on);
}

int remote_snapshots_resolve(const cordon_policy *asked, struct snapshot **snapshot, cordon_policy **policy,
                             cordon_error *error)
{
    const char *on = policy_states(asked, "on") ? asked->on : NULL;
    if (!asked->from || (on && host_is_local(on)))
        return 0;
    AUTO_SNAPSHOT *found = on || host_index_in_use() ? catalogue_read(asked->from, error) : NULL;
    if (on && (!found || !found->host || strcasecmp(on, found->host) != 0))
        return found ? fail_elsewhere(found, on, error) : -error->code;
    if (!found || !found->host) /* the keeper says what is wrong with one that cannot be read */
        return 0;
    if (!(*snapshot = catalogue_open(found->id, error)))
        return -error->code;
    int status = own_files_check(*snapshot, false, error);
    if (status < 0 || !(*policy = stored_policy_resolve(*snapshot, asked, error)))
        return -error->code;
    return cordon_policy_set(*policy, "on", found->host, error);
}

static int ask_host(const struct snapshot *snapshot, enum remote_message_type type, cordon_error *error)
{
    AUTO_FILES_LINK link = NO_FILES_LINK;
    int status = worker_link_open(snapshot->host, &link, error);
    if (status < 0 || (status = files_send(&link, type, snapshot->id, sizeof(snapshot->id), error)) < 0 ||
        (status = worker_link_await(&link, NULL, NULL, error)) < 0)
        error_prefix(error, "snapshot %s is on the host '%s'", snapshot->id, snapshot->host);
    return status;
}

int remote_snapshots_remove(const struct snapshot *snapshot, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    int status = config_load(&config, error);
    if (status < 0 || !host_table_lookup(&config.hosts, snapshot->host))
        return status;
    return ask_host(snapshot, REMOTE_REMOVE_SNAPSHOT, error);
}

int remote_snapshots_verify(const struct snapshot *snapshot, cordon_error *error)
{
    return ask_host(snapshot, REMOTE_VERIFY_SNAPSHOT, error);
}
