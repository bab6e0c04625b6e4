#include "sandbox/snapshot/capture.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "os/program.h"
#include "sandbox/core/freeze.h"
#include "sandbox/snapshot/guest_trees.h"
#include "sandbox/snapshot/sources.h"
#include "sandbox/snapshot/stored_policy.h"
#include "store/snapshot/draft.h"
#include "store/snapshot/layers.h"
#include "store/snapshot/own_files.h"
#include "store/snapshot/sweep.h"
#include "store/state_folder.h"
#include "workspace/stage/restored.h"
#include "workspace/stage/restored_copy.h"

#include <fcntl.h>
#include <signal.h>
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
    struct channel *helper;
    pid_t helper_pid;
    bool is_published;

    size_t written;    /* how many of the sources */
    size_t first_part; /* that of the first source; the others' follow it */
    size_t sealed;     /* how many of their parts */
    char new_layer[SANDBOX_ID_SIZE];
    int new_stamps;
    struct snapshot_history history; /* for the next snapshot, if this one succeeds */
};

static int start_helper(struct snapshot_capture *capture, cordon_error *error);

static void stop_helper(struct snapshot_capture *capture)
{
    channel_close(take_pointer(&capture->helper));
    if (capture->helper_pid > 0) {
        kill(capture->helper_pid, SIGKILL);
        program_wait(capture->helper_pid);
    }
    capture->helper_pid = 0;
}

/* On a full disk, whoever hears of the failure is to find the space free again. */
static void clean_up(struct snapshot_capture *capture)
{
    stop_helper(capture);
    machine_capture_stop(&capture->machine);
    thread_task_stop(&capture->sealing);
    guest_trees_remove(&capture->fetch);
    freeze_release(capture->keeper, &capture->freeze);
    snapshot_sources_free(&capture->sources);
    snapshot_history_free(&capture->history);
    close_fd(&capture->new_stamps);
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

/* The newest layer of the next part that has one with no checksum yet; or NULL. */
static struct snapshot_layer *next_unsealed(struct snapshot_capture *capture)
{
    for (; capture->sealed < capture->sources.count; capture->sealed++) {
        struct snapshot_part *part = &capture->snapshot->parts[capture->first_part + capture->sealed];
        if (part->layer_count && !part->layers[part->layer_count - 1].checksum[0])
            return &part->layers[part->layer_count - 1];
    }
    return NULL;
}

static int ask_to_seal(struct snapshot_capture *capture, const struct snapshot_layer *layer, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct message message = { .type = LAYER_SEAL };
    int folder = open_folder(capture->layers, layer->id);
    if (folder < 0)
        return state_folder_fail(error, "store the snapshot");
    message_add_fd(&message, folder);
    layer_put(&body, layer);
    buffer_put_u8(&body, true);
    channel_send(capture->helper, &message, &body);
    return 0;
}

static void copy_layers(struct snapshot_part *to, const struct snapshot_part *from, size_t first)
{
    for (to->layer_count = 0; from && first + to->layer_count < from->layer_count; to->layer_count++)
        to->layers[to->layer_count] = from->layers[first + to->layer_count];
}

/* Gives the part the layers that it is to start from: those of the last snapshot that still exist, or else the restored
 * ones. At the greatest depth it keeps only the older half, and so the new layer takes the place of all the rest.
 * Returns the stamps, if they are true of that base. */
static int choose_base(struct snapshot_capture *capture, struct snapshot_part *part, struct layer_task *task)
{
    const struct snapshot_part *restored = snapshot_find_part(capture->keeper->plan->restored, part->path, part->kind);
    const struct remembered_part *last = snapshot_history_find(capture->request.history, part->path, part->kind);
    copy_layers(part, last ? &last->part : restored, 0);
    size_t wanted = part->layer_count == PART_MAX_LAYERS ? PART_MAX_LAYERS / 2 : part->layer_count;
    for (part->layer_count = 0; part->layer_count < wanted; part->layer_count++)
        if (snapshot_keep_lock(capture->snapshot, layers_hold(capture->layers, part->layers[part->layer_count].id)) <
                0 ||
            !layers_is_sound(capture->layers, part->layers[part->layer_count].id))
            break;
    if (capture->keeper->provider->snapshots->takes_copies) /* the source has all, and lies on nothing */
        restored = NULL;
    size_t floor = 0;
    while (restored && floor < restored->layer_count && floor < part->layer_count &&
           text_equal(restored->layers[floor].id, part->layers[floor].id))
        floor++;
    copy_layers(&task->base, part, floor);
    copy_layers(&task->beneath, restored, floor);
    return last && part->layer_count == last->part.layer_count ? last->stamps : -1;
}

static bool add_copy(struct message *message, int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        message_add_fd(message, copy);
    return copy >= 0;
}

/* The helper shares the new layer's lock, so that no sweep removes what it still writes. */
static int ask_to_write(struct snapshot_capture *capture, struct snapshot_source *source, int old_stamps,
                        cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(message_close_fds) struct message message = { .type = LAYER_WRITE };
    int status = capture->helper ? 0 : start_helper(capture, error);
    if (status < 0)
        return status;
    int target = snapshot_keep_lock(capture->snapshot, layers_make_held(capture->layers, 0711, capture->new_layer));
    if (target < 0 || (capture->new_stamps = filesystem_open_memory("stamps", NULL, 0)) < 0 ||
        !add_copy(&message, source->folder) || !add_copy(&message, target) || !add_copy(&message, capture->new_stamps))
        return state_folder_fail(error, "store the snapshot");
    add_copy(&message, old_stamps);
    layer_task_put(&body, &source->task);
    channel_send(capture->helper, &message, &body);
    return 0;
}

/* Returns 1 once the helper is at work on a source, and 0 if none is left. What only the sandbox can write needs no
 * look while that is untouched, and so one fork after another costs nothing that grows with the data. */
static int write_next(struct snapshot_capture *capture, cordon_error *error)
{
    for (; capture->written < capture->sources.count; capture->written++) {
        struct snapshot_source *source = &capture->sources.items[capture->written];
        struct snapshot_part *part = snapshot_add_part(capture->snapshot, source->task.path, source->kind);
        if (!part)
            return fail_memory(error);
        int old_stamps = choose_base(capture, part, &source->task);
        if (old_stamps < 0 || !capture->request.is_untouched || source->task.is_hosts)
            return ask_to_write(capture, source, old_stamps, error) < 0 ? -error->code : 1;
        snapshot_history_add(&capture->history, part, fcntl(old_stamps, F_DUPFD_CLOEXEC, 0));
    }
    return 0;
}

/* A folder of the host's needs a layer even if it is empty, or a stage would have nothing to lie on. */
static void note_written(struct snapshot_capture *capture, struct snapshot_layer *layer)
{
    struct snapshot_part *part = &capture->snapshot->parts[capture->first_part + capture->written++];
    if (layer->entries || (part->kind == PART_HOST_FOLDER && !part->layer_count)) {
        memcpy(layer->id, capture->new_layer, sizeof(layer->id));
        part->layers[part->layer_count++] = *layer;
        capture->snapshot->added_bytes += layer->bytes;
    } else {
        remove_tree(capture->layers, capture->new_layer);
    }
    snapshot_history_add(&capture->history, part, take_fd(&capture->new_stamps));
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

static void go_on(struct snapshot_capture *capture)
{
    cordon_error cause;
    int status = write_next(capture, &cause);
    if (status == 0) {
        freeze_release(capture->keeper, &capture->freeze);
        guest_trees_remove(&capture->fetch);
        const struct snapshot_layer *layer = next_unsealed(capture);
        status = layer ? ask_to_seal(capture, layer, &cause) : seal_the_rest(capture, &cause);
    }
    if (status < 0 || capture->is_published)
        finish(capture, status < 0 ? &cause : NULL);
}

static int on_answer(void *owner, struct message *message, cordon_error *error)
{
    struct snapshot_capture *capture = owner;
    struct snapshot_layer layer;
    int status = layer_helper_read(message, &layer, error);
    if (status < 0)
        return status;
    if (capture->written < capture->sources.count)
        note_written(capture, &layer);
    else
        *next_unsealed(capture) = layer;
    go_on(capture);
    return 0;
}

static void on_helper_failed(void *owner, const cordon_error *cause)
{
    cordon_error failure = *cause;
    if (cause->code == CORDON_ERROR_GONE)
        error_set(&failure, CORDON_ERROR_SYSTEM,
                  "cannot store the snapshot: cordon-layers ended before it had finished");
    finish(owner, &failure);
}

static int start_helper(struct snapshot_capture *capture, cordon_error *error)
{
    static const struct channel_handler handler = { .message = on_answer, .broken = on_helper_failed };
    int socket =
        layer_helper_start(capture->layers, capture->sources.trees.user_namespace, &capture->helper_pid, error);
    if (socket < 0)
        return socket;
    capture->helper = channel_open(capture->keeper->loop, socket, &handler, capture, error);
    return capture->helper ? 0 : -CORDON_ERROR_SYSTEM;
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
    capture->first_part = capture->snapshot->part_count;
    return 0;
}

static void on_provider_done(void *owner, const cordon_error *failure)
{
    cordon_error cause;
    if (failure || begin_reading(owner, &cause) < 0)
        finish(owner, failure ? failure : &cause);
    else
        go_on(owner);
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
                                          .sources = NO_SNAPSHOT_SOURCES,
                                          .new_stamps = -1 };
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
