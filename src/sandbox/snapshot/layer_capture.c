#include "sandbox/snapshot/layer_capture.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "os/program.h"
#include "store/snapshot/layers.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static int start_helper(struct layer_capture *capture, cordon_error *error);

/* The newest layer of the next part that has one with no checksum yet; or NULL. */
static struct snapshot_layer *next_unsealed(struct layer_capture *capture)
{
    for (; capture->sealed < capture->sources->count; capture->sealed++) {
        struct snapshot_part *part = &capture->snapshot->parts[capture->first_part + capture->sealed];
        if (part->layer_count && !part->layers[part->layer_count - 1].checksum[0])
            return &part->layers[part->layer_count - 1];
    }
    return NULL;
}

static int ask_to_seal(struct layer_capture *capture, const struct snapshot_layer *layer, cordon_error *error)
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
static int choose_base(struct layer_capture *capture, struct snapshot_part *part, struct layer_task *task)
{
    const struct snapshot_part *restored = snapshot_find_part(capture->keeper->plan->restored, part->path, part->kind);
    const struct remembered_part *last = snapshot_history_find(capture->last, part->path, part->kind);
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
static int ask_to_write(struct layer_capture *capture, struct snapshot_source *source, int old_stamps,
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
static int write_next(struct layer_capture *capture, cordon_error *error)
{
    for (; capture->written < capture->sources->count; capture->written++) {
        struct snapshot_source *source = &capture->sources->items[capture->written];
        struct snapshot_part *part = snapshot_add_part(capture->snapshot, source->task.path, source->kind);
        if (!part)
            return fail_memory(error);
        int old_stamps = choose_base(capture, part, &source->task);
        if (old_stamps < 0 || !capture->is_untouched || source->task.is_hosts)
            return ask_to_write(capture, source, old_stamps, error) < 0 ? -error->code : 1;
        snapshot_history_add(capture->next, part, fcntl(old_stamps, F_DUPFD_CLOEXEC, 0));
    }
    return 0;
}

/* A folder of the host's needs a layer even if it is empty, or a stage would have nothing to lie on. */
static void note_written(struct layer_capture *capture, struct snapshot_layer *layer)
{
    struct snapshot_part *part = &capture->snapshot->parts[capture->first_part + capture->written++];
    if (layer->entries || (part->kind == PART_HOST_FOLDER && !part->layer_count)) {
        memcpy(layer->id, capture->new_layer, sizeof(layer->id));
        part->layers[part->layer_count++] = *layer;
        capture->snapshot->added_bytes += layer->bytes;
    } else {
        remove_tree(capture->layers, capture->new_layer);
    }
    snapshot_history_add(capture->next, part, take_fd(&capture->new_stamps));
}

static void go_on(struct layer_capture *capture)
{
    cordon_error cause;
    int status = write_next(capture, &cause);
    if (status > 0)
        return;
    if (status == 0)
        capture->all_read(capture->owner);
    const struct snapshot_layer *layer = status == 0 ? next_unsealed(capture) : NULL;
    if (layer)
        status = ask_to_seal(capture, layer, &cause);
    if (status < 0 || !layer)
        capture->done(capture->owner, status < 0 ? &cause : NULL);
}

static int on_answer(void *owner, struct message *message, cordon_error *error)
{
    struct layer_capture *capture = owner;
    struct snapshot_layer layer;
    int status = layer_helper_read(message, &layer, error);
    if (status < 0)
        return status;
    if (capture->written < capture->sources->count)
        note_written(capture, &layer);
    else
        *next_unsealed(capture) = layer;
    go_on(capture);
    return 0;
}

static void on_helper_failed(void *owner, const cordon_error *cause)
{
    struct layer_capture *capture = owner;
    cordon_error failure = *cause;
    if (cause->code == CORDON_ERROR_GONE)
        error_set(&failure, CORDON_ERROR_SYSTEM,
                  "cannot store the snapshot: cordon-layers ended before it had finished");
    capture->done(capture->owner, &failure);
}

static int start_helper(struct layer_capture *capture, cordon_error *error)
{
    static const struct channel_handler handler = { .message = on_answer, .broken = on_helper_failed };
    int socket =
        layer_helper_start(capture->layers, capture->sources->trees.user_namespace, &capture->helper_pid, error);
    if (socket < 0)
        return socket;
    capture->helper = channel_open(capture->keeper->loop, socket, &handler, capture, error);
    return capture->helper ? 0 : -CORDON_ERROR_SYSTEM;
}

void layer_capture_start(struct layer_capture *capture)
{
    capture->first_part = capture->snapshot->part_count;
    capture->new_stamps = -1;
    go_on(capture);
}

void layer_capture_stop(struct layer_capture *capture)
{
    if (!capture->keeper)
        return;
    channel_close(take_pointer(&capture->helper));
    if (capture->helper_pid > 0) {
        kill(capture->helper_pid, SIGKILL);
        program_wait(capture->helper_pid);
    }
    capture->helper_pid = 0;
    close_fd(&capture->new_stamps);
}
