#include "sandbox/snapshot/capture.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/locate.h"
#include "sandbox/core/freeze.h"
#include "sandbox/snapshot/guest_trees.h"
#include "sandbox/snapshot/layer_capture.h"
#include "sandbox/snapshot/stored_policy.h"
#include "store/snapshot/draft.h"
#include "store/snapshot/own_files.h"
#include "store/snapshot/sweep.h"
#include "store/state_folder.h"
#include "workspace/stage/restored.h"
#include "workspace/stage/restored_copy.h"

#include <string.h>

struct snapshot_capture {
    struct keeper *keeper;
    struct snapshot_capture_request request;
    struct snapshot *snapshot;
    int store, layers;
    struct freeze_request freeze;
    struct machine_capture machine;
    struct guest_trees_fetch fetch;
    struct thread_task sealing; /* of the snapshot's own files */
    struct snapshot_sources sources;
    struct layer_capture writing;
    bool is_published;
    struct snapshot_history history; /* for the next snapshot, if this one succeeds */
};

/* On a full disk, whoever hears of the failure is to find the space free again. */
static void clean_up(struct snapshot_capture *capture)
{
    layer_capture_stop(&capture->writing);
    machine_capture_stop(&capture->machine);
    thread_task_stop(&capture->sealing);
    guest_trees_remove(&capture->fetch);
    freeze_release(capture->keeper, &capture->freeze);
    snapshot_sources_free(&capture->sources);
    snapshot_history_free(&capture->history);
    close_fd(&capture->layers);
    close_fd(&capture->store);
    if (!capture->snapshot || capture->is_published)
        return;
    snapshot_free(take_pointer(&capture->snapshot));
    snapshots_sweep();
}

static void finish(struct snapshot_capture *capture, const cordon_error *failure)
{
    clean_up(capture);
    capture->request.done(capture->request.owner, capture->snapshot, failure);
}

static int publish(struct snapshot_capture *capture, cordon_error *error)
{
    struct snapshot *snapshot = capture->snapshot;
    int status = stored_policy_write(capture->request.stated, capture->keeper->plan, snapshot, error);
    if (status < 0 || (status = snapshot_draft_publish(capture->store, snapshot, error)) < 0)
        return status;
    capture->is_published = true;
    for (size_t i = 0; i < capture->history.count; i++) {
        struct snapshot_part *remembered = &capture->history.parts[i].part;
        memcpy(remembered->layers, snapshot_find_part(snapshot, remembered->path, remembered->kind)->layers,
               sizeof(remembered->layers));
    }
    if (snapshot->is_passing)
        snapshot_history_keep_layers(&capture->history, snapshot);
    snapshot_history_free(capture->request.history);
    *capture->request.history = capture->history;
    capture->history = (struct snapshot_history){ 0 };
    return 0;
}

static int seal_own_files(void *owner, cordon_error *error)
{
    struct snapshot_capture *capture = owner;
    return own_files_seal(capture->snapshot, &capture->history.own_files, error);
}

static void on_own_files_sealed(void *owner, const cordon_error *failure)
{
    cordon_error cause;
    finish(owner, failure ? failure : publish(owner, &cause) < 0 ? &cause : NULL);
}

static int seal_the_rest(struct snapshot_capture *capture, cordon_error *error)
{
    if (capture->snapshot->files < 0)
        return publish(capture, error);
    capture->history.own_files = json_incref(capture->request.history->own_files);
    capture->sealing = (struct thread_task){ .run = seal_own_files, .ended = on_own_files_sealed, .owner = capture };
    return thread_task_start(&capture->sealing, capture->keeper->loop, error);
}

static void on_all_read(void *owner)
{
    struct snapshot_capture *capture = owner;
    freeze_release(capture->keeper, &capture->freeze);
    guest_trees_remove(&capture->fetch);
}

static void on_layers_sealed(void *owner, const cordon_error *failure)
{
    struct snapshot_capture *capture = owner;
    cordon_error cause;
    if (failure || seal_the_rest(capture, &cause) < 0)
        finish(capture, failure ? failure : &cause);
    else if (capture->is_published)
        finish(capture, NULL);
}

/* As in stage_note_creation, which says why the folder is touched. */
static void note_time(struct snapshot_capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    const struct stage *stage = capture->keeper->stage;
    struct stat status;
    snapshot->created_at_ms = clock_wall_ms();
    clock_gettime(CLOCK_REALTIME, &snapshot->host_as_of);
    if (fstat(snapshot->folder, &status) == 0)
        futimens(snapshot->folder, NULL);
    if (stage)
        snapshot->host_as_of = stage->created;
}

static void note_network_changes(const struct keeper *keeper, struct snapshot *snapshot)
{
    for (size_t i = 0; i < json_array_size(keeper->network_changes); i++) {
        const json_t *change = json_array_get(keeper->network_changes, i);
        strings_add_format(&snapshot->network_changes, "%c%s",
                           text_equal(json_member_text(change, "action"), "allow") ? '+' : '-',
                           json_member_text(change, "host"));
    }
}

static int begin_reading(struct snapshot_capture *capture, cordon_error *error)
{
    struct keeper *keeper = capture->keeper;
    note_time(capture);
    note_network_changes(keeper, capture->snapshot);
    int status = capture->snapshot->network_changes.failed
                     ? fail_memory(error)
                     : snapshot_sources_find(keeper, capture->snapshot, &capture->sources, error);
    if (status < 0)
        return status;
    if (keeper->stage && keeper->provider->local && stage_save_origins(keeper->stage, capture->snapshot) < 0)
        return state_folder_fail(error, "store the snapshot");
    return 0;
}

static void on_provider_done(void *owner, const cordon_error *failure)
{
    struct snapshot_capture *capture = owner;
    cordon_error cause;
    if (failure || begin_reading(capture, &cause) < 0) {
        finish(capture, failure ? failure : &cause);
        return;
    }
    capture->writing = (struct layer_capture){ .keeper = capture->keeper,
                                               .snapshot = capture->snapshot,
                                               .sources = &capture->sources,
                                               .layers = capture->layers,
                                               .last = capture->request.history,
                                               .next = &capture->history,
                                               .is_untouched = capture->request.is_untouched,
                                               .all_read = on_all_read,
                                               .done = on_layers_sealed,
                                               .owner = capture };
    layer_capture_start(&capture->writing);
}

/* A stage that is a copy has a manifest, which sandboxes from the snapshot take over. */
static int open_own_files(struct snapshot_capture *capture, cordon_error *error)
{
    const struct stage *stage = capture->keeper->stage;
    struct snapshot *snapshot = capture->snapshot;
    bool has_manifest = stage && stage->kind != STAGE_KIND_OVERLAY;
    int status = has_manifest || snapshot->has_processes ? snapshot_draft_open_files(snapshot, error) : 0;
    if (status == 0 && has_manifest && restored_copy_save(stage->dir, snapshot->files) < 0)
        return state_folder_fail(error, "store the snapshot");
    return status;
}

static void on_frozen(void *owner, const cordon_error *failure)
{
    struct snapshot_capture *capture = owner;
    struct keeper *keeper = capture->keeper;
    struct snapshot *snapshot = capture->snapshot;
    cordon_error cause;
    snapshot->has_processes = keeper->provider->snapshots->save;
    if (failure || open_own_files(capture, &cause) < 0) {
        finish(capture, failure ? failure : &cause);
    } else if (snapshot->has_processes) {
        capture->machine = (struct machine_capture){ keeper, snapshot->files, capture->request.execs,
                                                     .done = on_provider_done, .owner = capture };
        machine_capture_start(&capture->machine);
    } else if (keeper->provider->snapshots->takes_copies) {
        capture->fetch = (struct guest_trees_fetch){ keeper, snapshot->folder, &capture->sources.trees,
                                                     .done = on_provider_done, .owner = capture };
        guest_trees_fetch(&capture->fetch);
    } else {
        on_provider_done(capture, NULL);
    }
}

static int check_possible(const struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    if (!keeper->provider->snapshots || !(keeper->capabilities & CAN(SNAPSHOTS))) {
        const char *reason = keeper->instance.offer.gaps[CAN_SNAPSHOTS];
        return fail(error, CORDON_ERROR_REFUSED, "sandbox %s runs under %s, which has no snapshots here: %s", plan->id,
                    keeper->provider->name, reason ? reason : "`cordon doctor` shows which provider has");
    }
    if (keeper->provider->snapshots->save && plan->policy->on_copies && !plan->workspace_is_empty)
        return fail(error, CORDON_ERROR_REFUSED,
                    "sandbox %s is a virtual machine whose workspace came from another host, and a running copy of it "
                    "could not be given its own: use --empty-workspace and `cordon cp`, or another tier",
                    plan->id);
    if (keeper->provider->local && keeper->stage && keeper->stage->kind != STAGE_KIND_OVERLAY)
        return fail(error, CORDON_ERROR_REFUSED,
                    "sandbox %s stages with a copy, and a snapshot takes an overlay: start it with --stage-method "
                    "overlay, or without --stage",
                    plan->id);
    return 0;
}

static int begin(struct snapshot_capture *capture, cordon_error *error)
{
    const struct keeper *keeper = capture->keeper;
    struct snapshot *snapshot = capture->snapshot;
    int status = check_possible(keeper, error);
    if (status < 0 || (status = capture->store = snapshots_open(error)) < 0)
        return status;
    if ((capture->layers = open_folder(capture->store, SNAPSHOT_LAYERS)) < 0)
        return state_folder_fail(error, "open the folder for snapshots");
    text_print(snapshot->sandbox, sizeof(snapshot->sandbox), "%s", keeper->plan->id);
    snapshot->provider = strdup(keeper->provider->name);
    snapshot->home = strdup(keeper->plan->home);
    if (!snapshot->provider || !snapshot->home ||
        (snapshot->metadata && secret_list_conceal(&keeper->plan->secrets, &snapshot->metadata) < 0))
        return fail_memory(error);
    return snapshot_draft_begin(capture->store, snapshot, error);
}

struct snapshot_capture *snapshot_capture_start(struct keeper *keeper, const struct snapshot_capture_request *request,
                                                cordon_error *error)
{
    struct snapshot_capture *capture = malloc(sizeof(*capture));
    if (!capture) {
        snapshot_free(request->snapshot);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *capture = (struct snapshot_capture){ .keeper = keeper,
                                          .request = *request,
                                          .snapshot = request->snapshot,
                                          .store = -1,
                                          .layers = -1,
                                          .freeze = { .done = on_frozen, .owner = capture },
                                          .sources = NO_SNAPSHOT_SOURCES };
    if (begin(capture, error) < 0) {
        snapshot_capture_free(capture);
        return NULL;
    }
    freeze_acquire(keeper, &capture->freeze);
    return capture;
}

void snapshot_capture_free(struct snapshot_capture *capture)
{
    if (!capture)
        return;
    if (capture->store >= 0)
        clean_up(capture);
    bool is_passing = capture->snapshot && capture->snapshot->is_passing;
    snapshot_free(capture->snapshot);
    free(capture);
    if (is_passing)
        snapshots_sweep();
}
