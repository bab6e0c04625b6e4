#include "sandbox/snapshot/guest_trees.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "protocol/gate.h"
#include "protocol/tree.h"
#include "store/state_folder.h"
#include "workspace/snapshot/layer_copy.h"

#include <fcntl.h>

#define COPIES_FOLDER "copies"

/* The folders are in memory, but a sparse file arrives at its full size. */
#define MAX_BEYOND_MEMORY_BYTES (UINT64_C(16) << 30)

enum { MAX_ENTRIES = 10 * 1000 * 1000 };

/* Each sandbox has an authority of its own. */
static bool travels(const struct entry *entry)
{
    return entry->kind == ENTRY_PRIVATE && !entry->idle && !entry_is_kept(entry) && !entry_comes_with_image(entry) &&
           !text_equal(entry->path, GATE_TRUST_FOLDER);
}

static void list_mounts(const struct view *view, const struct entry *folder, struct strings *paths)
{
    for (const struct entry *entry = folder + 1; entry < view->entries + view->count; entry++) {
        const char *relative = path_relative(entry->path, folder->path);
        bool is_mount = entry->kind != ENTRY_FILE && entry->kind != ENTRY_LINK && !S_ISLNK(entry->mode) &&
                        !entry->idle && !entry_comes_with_image(entry);
        if (relative && is_mount)
            strings_add(paths, relative);
    }
}

static const struct entry *entry_of(const struct guest_trees_fetch *fetch)
{
    return &fetch->keeper->plan->view.entries[fetch->index];
}

static int receive(struct guest_trees_fetch *fetch, cordon_error *error)
{
    const struct keeper *keeper = fetch->keeper;
    const struct tree_options limits = { .max_bytes =
                                             keeper->instance.applied.limits.memory_bytes + MAX_BEYOND_MEMORY_BYTES,
                                         .max_entries = MAX_ENTRIES,
                                         .spares_disk = true };
    AUTO(strings_free) struct strings mounts = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    char digits[DECIMAL_SIZE];
    const char *name = text_decimal(fetch->index, digits);
    const char *path = entry_of(fetch)->path;
    list_mounts(&keeper->plan->view, entry_of(fetch), &mounts);
    buffer_put_strings(&body, &mounts);
    AUTO_CLOSE int copies = open_folder(fetch->folder, COPIES_FOLDER);
    if (copies < 0 || mkdirat(copies, name, 0700) < 0)
        return state_folder_fail(error, "store the snapshot");
    int status = mounts.failed ? fail_memory(error) : files_send_body(&fetch->task.link, FILES_DATA, &body, error);
    if (status < 0 || (status = tree_receive(&fetch->task.link, copies, name, path, &limits, error)) < 0)
        return status;
    return written_trees_add(fetch->trees, path, open_folder(copies, name), false, error);
}

static void run_fetch(void *owner)
{
    struct guest_trees_fetch *fetch = owner;
    fetch->status = receive(fetch, &fetch->failure);
}

static void on_fetched(void *owner)
{
    struct guest_trees_fetch *fetch = owner;
    file_task_stop(&fetch->task);
    fetch->is_running = false;
    fetch->index++;
    timer_start(fetch->keeper->loop, &fetch->step, 0);
}

static void fetch_next(void *owner)
{
    struct guest_trees_fetch *fetch = owner;
    const struct view *view = &fetch->keeper->plan->view;
    while (fetch->index < view->count && !travels(entry_of(fetch)))
        fetch->index++;
    if (fetch->status == 0 && fetch->index < view->count) {
        const struct files_request request = { .type = FILES_PRIVATE_OUT, .path = entry_of(fetch)->path };
        fetch->task = (struct file_task){ .run = run_fetch, .ended = on_fetched, .owner = fetch };
        cordon_error cause;
        if ((fetch->is_running = file_task_start(&fetch->task, fetch->keeper, &request, &cause) == 0))
            return;
        fetch->failure = cause;
        fetch->status = -(int)cause.code;
    }
    cordon_error failure = fetch->failure;
    fetch->done(fetch->owner, fetch->status < 0 ? &failure : NULL);
}

void guest_trees_fetch(struct guest_trees_fetch *fetch)
{
    if (mkdirat(fetch->folder, COPIES_FOLDER, 0700) < 0)
        fetch->status = state_folder_fail(&fetch->failure, "store the snapshot");
    fetch->step = (struct timer){ .due = fetch_next, .owner = fetch };
    timer_start(fetch->keeper->loop, &fetch->step, 0);
}

void guest_trees_remove(struct guest_trees_fetch *fetch)
{
    if (!take_pointer(&fetch->keeper))
        return;
    timer_stop(&fetch->step);
    if (fetch->is_running)
        file_task_stop(&fetch->task);
    remove_tree(fetch->folder, COPIES_FOLDER);
}

struct sending {
    struct file_task task;
    const struct entry *entry;
    struct strings mounts;
    int dir;
    bool has_ended;
    int status;
    cordon_error *error;
};

static bool is_no_mount(void *owner, const char *path)
{
    return !strings_contain(owner, path);
}

static void run_send(void *owner)
{
    struct sending *sending = owner;
    struct files_link *link = &sending->task.link;
    const struct tree_options options = { .wanted = is_no_mount, .owner = &sending->mounts, .opens_closed = true };
    sending->status = tree_send(link, sending->dir, COPIES_FOLDER, sending->entry->path, &options, sending->error);
    if (sending->status == 0)
        sending->status = files_expect(link, FILES_DONE, sending->error);
}

static void on_sent(void *owner)
{
    ((struct sending *)owner)->has_ended = true;
}

static int send_copy(struct keeper *keeper, const struct entry *entry, int dir, cordon_error *error)
{
    struct sending sending = {
        { .run = run_send, .ended = on_sent, .owner = &sending }, entry, .dir = dir, .error = error
    };
    const struct files_request request = { .type = FILES_TREE_IN, .path = entry->path };
    list_mounts(&keeper->plan->view, entry, &sending.mounts);
    int status = sending.mounts.failed ? fail_memory(error) : file_task_start(&sending.task, keeper, &request, error);
    while (status == 0 && !sending.has_ended && loop_turn(keeper->loop, NULL) == 0)
        continue;
    if (status == 0)
        file_task_stop(&sending.task);
    strings_free(&sending.mounts);
    return status < 0 ? status : sending.status;
}

/* A folder that was the host's has become a private one, and a later snapshot has all of that. */
static const struct snapshot_part *part_for(const struct snapshot *snapshot, const struct entry *entry)
{
    const struct snapshot_part *part = snapshot_find_part(snapshot, entry->path, PART_WRITTEN);
    if (!part)
        part = snapshot_find_part(snapshot, entry->path, PART_HOST_FOLDER);
    return part && part->layer_count && travels(entry) ? part : NULL;
}

int guest_trees_send(struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    char path[sizeof(SANDBOXES_FOLDER "/") + sizeof(plan->id)];
    text_print(path, sizeof(path), SANDBOXES_FOLDER "/%s", plan->id);
    AUTO_CLOSE int state = state_folder_open(error);
    AUTO_CLOSE int own = state < 0 ? -1 : open_folder(state, path);
    int status = own < 0 ? state_folder_fail(error, "open the sandbox's folder") : 0;
    for (const struct entry *entry = plan->view.entries; status >= 0 && entry < plan->view.entries + plan->view.count;
         entry++) {
        const struct snapshot_part *part = part_for(plan->restored, entry);
        if (!part)
            continue;
        if ((status = layer_copy(plan->restored, part, own, COPIES_FOLDER, error)) == 0 &&
            (status = send_copy(keeper, entry, own, error)) < 0)
            error_prefix(error, "cannot put the snapshot's '%.200s' into the sandbox's memory", entry->path);
        remove_tree(own, COPIES_FOLDER);
    }
    return status < 0 ? status : 0;
}
