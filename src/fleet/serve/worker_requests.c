#include "fleet/serve/worker_requests.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/local/destroy.h"
#include "fleet/serve/worker_snapshots.h"
#include "fleet/serve/worker_start.h"
#include "os/locate.h"
#include "os/places.h"
#include "protocol/tree.h"
#include "store/sandbox_folder.h"
#include "store/state_folder.h"
#include "store/store.h"
#include "workspace/stage/stage.h"

#include <fcntl.h>
#include <string.h>

enum { EVENTS_AT_ONCE = 10000 };

static int begin(struct worker *worker, struct cursor *body, cordon_error *error)
{
    if (worker->work.id[0])
        return files_unexpected(&worker->link.message, error);
    return work_folder_make(&worker->work, worker->work_dir, cursor_string(body), error);
}

static int receive_tree(struct worker *worker, struct cursor *body, cordon_error *error)
{
    const char *label = cursor_string(body);
    const char *path = cursor_string(body);
    AUTO_CLOSE int dir = work_folder_add_tree(&worker->work, label, path, cursor_u8(body), error);
    if (dir < 0)
        return dir;
    const char *copy = worker->work.trees[worker->work.count - 1].copy;
    const struct tree_options limits = { .max_entries = CHANGES_MAX_COUNT };
    return tree_receive(&worker->link, dir, path_name(copy), copy, &limits, error);
}

static int destroy(const char *id, const char *actor, cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    if (!sandbox || cordon_sandbox_set_actor(sandbox, actor, error) < 0)
        return -error->code;
    memcpy(sandbox->id, id, SANDBOX_ID_SIZE);
    return local_destroy(sandbox, error);
}

static int report(struct worker *worker, struct cursor *body, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    char folder[PATH_MAX];
    struct event_filter filter = { .id = cursor_string(body), .limit = EVENTS_AT_ONCE };
    filter.after = cursor_u64(body);
    const char *actor = cursor_string(body);
    int status = work_folder_path(worker->work_dir, filter.id, folder, error);
    /* In this order, since a work folder is held from before there is a record. */
    bool pending = status == 0 && !text_equal(worker->work.id, filter.id) && work_folder_is_held(folder);
    if (status < 0 || (actor[0] && (status = destroy(filter.id, actor, error)) < 0))
        return status;
    AUTO_STORE struct store *store = store_open(error);
    status = store ? store_find(store, filter.id, &record, error) : -error->code;
    if (status == -CORDON_ERROR_NOT_FOUND)
        return worker_reply(worker, json_pack("{sn sb}", "record", "pending", pending), error);
    json_t *events = status < 0 ? NULL : store_events(store, &filter, error);
    if (!events)
        return -error->code;
    return worker_reply(worker, json_pack("{so so}", "record", record_json(&record), "events", events), error);
}

/* A command may have closed a file to its own user, which must not cost it all the others. Nothing else writes the tree
 * any more, so the path cannot change between the look and the chmod. */
static bool make_readable(void *owner, const char *relative)
{
    char path[PATH_MAX];
    struct stat status;
    if (!path_join(path, owner, relative) || lstat(path, &status) < 0 || S_ISLNK(status.st_mode))
        return true;
    mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (geteuid() != 0 && (status.st_mode & needed) != needed)
        (void)chmod(path, (status.st_mode & ALLPERMS) | needed);
    return true;
}

static int find_tree(const struct worker *worker, const char *id, struct cursor *body, char out[PATH_MAX],
                     cordon_error *error)
{
    const char *label = cursor_string(body);
    const char *name = cursor_string(body);
    char folder[PATH_MAX];
    int status = work_folder_path(worker->work_dir, id, folder, error);
    if (status < 0 || (!label[0] && (status = place_state(folder, error)) < 0))
        return status;
    bool fits = label[0] ? tree_name_is_plain(label) && tree_name_is_plain(name) &&
                               text_print(out, PATH_MAX, "%s/%s/%s", folder, label, name)
                         : text_print(out, PATH_MAX, "%s/" OUTPUTS_FOLDER "/%s", folder, id);
    return fits ? 0 : files_unexpected(&worker->link.message, error);
}

/* A tree that cannot be sent says so itself, and the caller may go on. */
static int send_tree(struct worker *worker, struct cursor *body, cordon_error *error)
{
    char path[PATH_MAX];
    const char *id = cursor_string(body);
    AUTO_CLOSE int state = state_folder_open(error);
    int status = state < 0 ? state : find_tree(worker, id, body, path, error);
    if (status < 0)
        return status;
    const struct tree_options options = { .wanted = sandbox_folder_is_held(state, id) ? NULL : make_readable,
                                          .owner = path };
    tree_send(&worker->link, AT_FDCWD, path, path, &options, error);
    return 0;
}

static int release(struct worker *worker, struct cursor *body, cordon_error *error)
{
    char folder[PATH_MAX];
    const char *id = cursor_string(body);
    if (worker->disconnect_frees && text_equal(id, worker->work.id)) {
        work_folder_release(&worker->work); /* the cleaner removes it, and the run does not wait for that */
        return worker_reply(worker, NULL, error);
    }
    AUTO_CLOSE int state = state_folder_open(error);
    int status = state < 0 ? state : work_folder_path(worker->work_dir, id, folder, error);
    if (status < 0)
        return status;
    sandbox_folder_remove_outputs(state, id);
    /* What a container's root has left there is no reason to keep a record open. */
    if (work_folder_remove(folder, error) < 0)
        worker_notify(worker, error->message);
    return worker_reply(worker, NULL, error);
}

static int serve_request(struct worker *worker, cordon_error *error)
{
    static const struct {
        uint16_t type;
        int (*serve)(struct worker *, struct cursor *, cordon_error *);
    } requests[] = {
        { REMOTE_BEGIN, begin },
        { REMOTE_TREE, receive_tree },
        { REMOTE_CREATE, worker_start_sandbox },
        { REMOTE_RUN, worker_start_run },
        { REMOTE_REPORT, report },
        { REMOTE_FETCH, send_tree },
        { REMOTE_RELEASE, release },
        { REMOTE_SNAPSHOTS_TREE, worker_snapshots_copy_tree },
        { REMOTE_REMOVE_SNAPSHOT, worker_snapshots_remove },
        { REMOTE_VERIFY_SNAPSHOT, worker_snapshots_verify },
    };
    int type = files_receive(&worker->link, error);
    if (type < 0)
        return type;
    if (worker_handle_disconnect(worker, type))
        return 0;
    if ((type & RANGE_MASK) == RANGE_CALLER)
        return 0; /* for a command that has just ended */
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (requests[i].type == type)
            return requests[i].serve(worker, &worker->link.message.body, error);
    return fail(error, CORDON_ERROR_PROTOCOL, "Cordon on the host is too old for a request of type %d", type);
}

void worker_serve(int socket, const char *work_dir)
{
    struct worker worker = { .link = { .socket = socket, .timeout_ms = -1 }, .work_dir = work_dir };
    cordon_error error;
    while (serve_request(&worker, &error) >= 0)
        continue;
    files_refuse(socket, &error, -1);
    files_link_close(&worker.link);
    work_folder_free(&worker.work);
}
