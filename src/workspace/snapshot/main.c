/* cordon-layers: see layer_task.h. */
#include "base/scope.h"
#include "os/filesystem.h"
#include "os/helper.h"
#include "os/locate.h"
#include "os/tree_capture.h"
#include "os/wait.h"
#include "store/snapshot/sweep.h"
#include "store/state_folder.h"
#include "workspace/snapshot/layer_checksum.h"
#include "workspace/snapshot/layer_writer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sodium/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* For a few files an fsync each is quicker than waiting for all that any program has written to the disk. */
enum { FLUSH_SINGLY_MAX_ENTRIES = 64 };

static int write_layer(struct message *message, struct snapshot_layer *layer, cordon_error *error)
{
    AUTO(layer_task_free) struct layer_task task = { 0 };
    int fds[TASK_FD_OLD_STAMPS + 1];
    layer_task_get(&message->body, &task);
    if (message->body.failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "cordon-layers is of another version: install Cordon again");
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = i < message->fd_count ? message->fds[i] : -1;
    return layer_write(&task, LAYER_HELPER_LAYERS_FD, fds, layer, error);
}

static int seal_layer(struct message *message, struct snapshot_layer *layer, cordon_error *error)
{
    AUTO_CLOSE int folder = message_take_fd(message, 0);
    layer_get(&message->body, layer);
    bool flushes = cursor_u8(&message->body);
    bool singly = flushes && layer->entries <= FLUSH_SINGLY_MAX_ENTRIES;
    AUTO_CLOSE int tree = open_folder(folder, LAYER_TREE);
    if (tree < 0 || layer_checksum(tree, singly, layer->checksum) < 0)
        return state_folder_fail(error, flushes ? "store the snapshot" : "read the snapshot");
    if (singly ? fsync(folder) < 0 || fsync(LAYER_HELPER_LAYERS_FD) < 0 : flushes && filesystem_sync(folder) < 0)
        return state_folder_fail(error, "store the snapshot");
    return 0;
}

static int sweep(struct message *message, struct snapshot_layer *layer, cordon_error *error)
{
    AUTO_CLOSE int state = open_folder(LAYER_HELPER_LAYERS_FD, "../..");
    (void)message;
    (void)layer;
    return state >= 0 && snapshots_sweep_in(state) ? 0 : fail_errno(error, "remove a snapshot's files");
}

static int answer_next(void)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    struct snapshot_layer layer = { 0 };
    cordon_error error;
    if (message_receive(HELPER_SOCKET_FD, &message, &storage, -1, NULL) < 0)
        return -1;
    int status = (message.type == LAYER_WRITE  ? write_layer
                  : message.type == LAYER_SEAL ? seal_layer
                                               : sweep)(&message, &layer, &error);
    if (status < 0)
        message_put_error(&body, &error);
    else
        layer_put(&body, &layer);
    return message_send(HELPER_SOCKET_FD, &(struct message){ .type = status < 0 ? LAYER_FAILED : LAYER_DONE }, &body,
                        -1, NULL);
}

static void *end_with_socket(void *unused)
{
    (void)unused;
    while (!wait_ready(HELPER_SOCKET_FD, POLLHUP, -1)) {
    }
    _exit(0);
}

/* Root needs no namespace. Without one, anybody else finds out at the first file that is closed to its owner. */
static void gain_rights(void)
{
    struct rlimit limit;
    if (geteuid() != 0)
        (void)tree_capture_enter_namespace(fcntl(LAYER_HELPER_NAMESPACE_FD, F_GETFD) < 0 ? -1
                                                                                         : LAYER_HELPER_NAMESPACE_FD);
    /* It holds a folder of each layer at each depth. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int layers_main(int argc, char **argv)
{
    pthread_t watcher;
    (void)argc;
    (void)argv;
    umask(0);
    gain_rights(); /* before there is a second thread */
    if (signal(SIGXFSZ, SIG_IGN) == SIG_ERR || sodium_init() < 0 ||
        pthread_create(&watcher, NULL, end_with_socket, NULL) != 0)
        return 1;
    while (answer_next() == 0) {
    }
    return 0;
}
