#include "fleet/remote/mirror_sync.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "fleet/remote/launch.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "policy/policy.h"
#include "protocol/tree.h"
#include "store/sandbox_folder.h"
#include "store/state_folder.h"
#include "workspace/stage/review.h"

#include <fcntl.h>

#define OUTPUTS_MAX_BYTES (UINT64_C(16) << 30)

struct sync {
    struct files_link *link;
    const struct record *record;
    const struct notice_listener *listener;
    int state;
    char outputs[PATH_MAX];
    cordon_error *error;
};

static void notify(const struct sync *sync, const char *text)
{
    if (sync->listener && text)
        sync->listener->notify(sync->listener->owner, text);
}

/* For a sandbox that was never ready. */
static void drop_stage(const char *id)
{
    AUTO_STAGE *stage = stage_open(id, OPEN_EVEN_DAMAGED, NULL);
    if (stage)
        stage_remove(stage, NULL, NULL);
    else
        stage_update_record(id, false, NULL);
}

/* Returns 1 if the stage is kept. */
static int end_stage(struct stage *stage, bool keep_empty, cordon_error *error)
{
    if (unlinkat(stage->dir, STAGE_REMOTE_MARKER, AT_REMOVEDIR) < 0)
        return state_folder_fail(error, "keep the sandbox's changes");
    /* Noted now, as at the end of any sandbox. If that fails, the first diff or commit does it. */
    AUTO_CHANGES changes = { 0 };
    bool known = stage_find_roots(stage, NULL) == 0 && stage_changes(stage, true, &changes, NULL) == 0;
    return keep_empty || !known || changes.count ? 1 : stage_remove(stage, NULL, error);
}

void mirror_sync_abandon_stage(const char *id)
{
    AUTO_STAGE *stage = stage_open(id, 0, NULL);
    if (stage)
        end_stage(stage, false, NULL);
    else
        drop_stage(id);
}

/* The record stays open meanwhile, and the host keeps its copy. */
static int fail_fetch(const struct sync *sync, const json_t *facts)
{
    const cordon_error cause = *sync->error;
    const char *copy = json_member_text(facts, "copy");
    if (host_link_was_lost(&cause))
        return -(int)cause.code;
    return fail(sync->error, cause.code,
                "it has ended, but its changes cannot be fetched: %s. They are in %s:%s; mend that, or remove that "
                "folder to give them up",
                cause.message, sync->record->host, copy ? copy : "its work_dir");
}

static int fetch_stage(struct sync *sync, bool last)
{
    const char *id = sync->record->id;
    AUTO_JSON json_t *facts = mirror_facts(sync->record);
    AUTO_STAGE *stage = stage_open(id, 0, sync->error);
    if (!stage)
        return sync->error->code == CORDON_ERROR_NOT_FOUND ? 0 : -sync->error->code;
    if (faccessat(stage->dir, STAGE_REMOTE_MARKER, F_OK, 0) < 0)
        return 0;
    int status = remote_launch_fetch_stage(sync->link, id, stage, sync->error);
    if (!last)
        return status;
    if (status == -CORDON_ERROR_NOT_FOUND)
        notify(sync, "the host no longer has the sandbox's copy of the workspace, so its last changes are lost");
    else if (status < 0)
        return fail_fetch(sync, facts);
    bool implicit = json_is_true(json_object_get(facts, "implicit_stage"));
    status = end_stage(stage, !implicit, sync->error);
    AUTO_FREE char *notice =
        status > 0 && implicit
            ? text_format("the sandbox's changes are staged as %s: `cordon diff %s`, then commit or discard", id, id)
            : NULL;
    notify(sync, notice);
    return status < 0 ? status : 0;
}

static int fetch_outputs(struct sync *sync)
{
    static const struct tree_options limits = { .max_bytes = OUTPUTS_MAX_BYTES,
                                                .max_entries = CHANGES_MAX_COUNT,
                                                .spares_disk = true };
    const char *id = sync->record->id;
    char state[PATH_MAX];
    if (place_state(state, sync->error) < 0 ||
        !text_print(sync->outputs, sizeof(sync->outputs), "%s/" OUTPUTS_FOLDER "/%s", state, id) ||
        make_folders(sync->outputs, 0700) < 0)
        return state_folder_fail(sync->error, "make the folder for the outputs");
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, sync->outputs);
    int status = dir < 0 ? state_folder_fail(sync->error, "open the folder for the outputs")
                         : worker_link_fetch(sync->link, id, "", "", sync->error);
    if (status == 0)
        status = tree_receive(sync->link, dir, ".", sync->outputs, &limits, sync->error);
    if (status < 0 && status != -CORDON_ERROR_NOT_FOUND) /* an earlier sync has fetched them */
        return status;
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, ".");
    AUTO_FREE char *notice =
        listing && listing_next(listing) ? text_format("the outputs are in %s", sync->outputs) : NULL;
    notify(sync, notice);
    return 0;
}

static int fetch_and_release(struct sync *sync, const json_t *theirs)
{
    const struct record *record = sync->record;
    const json_t *warnings = json_object_get(theirs, "warnings");
    int status = 0;
    host_index_set(record->id, NULL);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        notify(sync, json_string_value(json_array_get(warnings, i)));
    if (record->staged && record->state < STATE_READY)
        drop_stage(record->id);
    else if (record->staged)
        status = fetch_stage(sync, true);
    if (status == 0 && json_member_text(theirs, "outputs"))
        status = fetch_outputs(sync);
    if (status == 0 && (status = worker_link_release(sync->link, record->id, sync->listener, sync->error)) == 0 &&
        !sandbox_folder_is_held(sync->state, record->id))
        sandbox_folder_remove(sync->state, record->id);
    return status;
}

/* One whose creator has gone before it was ready belongs to nobody. */
static int request_report(struct sync *sync, bool being_made, json_t **report)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO_JSON json_t *facts = mirror_facts(sync->record);
    const char *destroyer = json_member_text(facts, "destroy_requested_by");
    bool orphaned = sync->record->state < STATE_READY && !being_made;
    buffer_put_string(&body, sync->record->id);
    buffer_put_u64(&body, (uint64_t)json_integer_value(json_object_get(facts, "sequence")));
    buffer_put_string(&body, destroyer ? destroyer : orphaned ? actor_name(ACTOR_ATM) : "");
    int status = files_send_body(sync->link, REMOTE_REPORT, &body, sync->error);
    /* Only a teardown may take long, and each of its steps has a deadline on the host. */
    sync->link->timeout_ms = destroyer || orphaned ? -1 : FILES_TIMEOUT_MS;
    return status < 0 ? status : worker_link_await(sync->link, sync->listener, report, sync->error);
}

/* The creator writes the record before it lets go of the folder, so they are read in the other order. */
static int reload(const char *id, int state, struct record *record, bool *being_made, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    *being_made = sandbox_folder_is_held(state, id);
    return store ? store_find(store, id, record, error) : -error->code;
}

/* Why the host has no record. A run never has one, and alone has no expiry. */
static const char *why_unknown(const struct record *record)
{
    if (record->state < STATE_READY)
        return "its creator left before it was ready";
    return record->expires_at_ms ? "its host no longer has a record of it"
                                 : "its run was cut short before its changes had come back";
}

int mirror_sync(struct files_link *link, const char *id, bool with_stage, const struct notice_listener *listener,
                cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_JSON json_t *report = NULL;
    AUTO_CLOSE int state = state_folder_open(error);
    struct sync sync = { link, &record, listener, state, .error = error };
    bool being_made = false;
    int status = state < 0 ? state : reload(id, state, &record, &being_made, error);
    if (status < 0 || record.ended_at_ms || (status = request_report(&sync, being_made, &report)) < 0)
        return status;
    const json_t *theirs = json_object_get(report, "record");
    if (!json_is_object(theirs) && (being_made || json_is_true(json_object_get(report, "pending"))))
        return mirror_note(id, "unreachable", NULL, error);
    if (!json_is_object(theirs) || json_member_text(theirs, "ended_at"))
        status = fetch_and_release(&sync, theirs);
    else if (with_stage && record.staged)
        status = fetch_stage(&sync, false);
    if (status < 0)
        return status;
    if (json_is_object(theirs))
        return mirror_apply(id, report, sync.outputs[0] ? sync.outputs : NULL, error);
    mirror_note(id, "unreachable", NULL, NULL);
    return mirror_end(id, &(struct termination){ STATE_FAILED, actor_name(ACTOR_ATM), why_unknown(&record) }, error);
}

int mirror_sync_alone(const struct record *record, bool with_stage, const struct notice_listener *listener,
                      cordon_error *error)
{
    AUTO_FILES_LINK link = NO_FILES_LINK;
    cordon_error cause;
    int status = worker_link_open(record->host, &link, &cause);
    if (status < 0 || (status = mirror_sync(&link, record->id, with_stage, listener, &cause)) < 0) {
        mirror_note(record->id, "unreachable", json_text(cause.message), NULL);
        if (error)
            *error = cause;
    }
    return status;
}
