#include "workspace/snapshot/layer_copy.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"
#include "store/state_folder.h"
#include "workspace/snapshot/layer_task.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define WORK_FOLDER ".cordon-copy"
#define EMPTY_FOLDER "empty"

/* An empty layer over the part shows just what the part does. */
static int write_tree(int layers, const struct snapshot_part *part, int work, cordon_error *error)
{
    const struct layer_task task = { part->path, .beneath = *part, .is_upper_layer = true, .is_flat = true };
    AUTO(message_close_fds) struct message message = { .type = LAYER_WRITE };
    AUTO(buffer_free) struct buffer body = { 0 };
    message_add_fd(&message, mkdirat(work, EMPTY_FOLDER, 0700) < 0 ? -1 : open_folder(work, EMPTY_FOLDER));
    message_add_fd(&message, open_folder(work, "."));
    if (message.fds[TASK_FD_SOURCE] < 0 || message.fds[TASK_FD_TARGET] < 0)
        return state_folder_fail(error, "copy the snapshot's files");
    layer_task_put(&body, &task);
    return layer_helper_ask_once(layers, &message, &body, error);
}

int layer_copy(const struct snapshot *snapshot, const struct snapshot_part *part, int dir, const char *name,
               cordon_error *error)
{
    AUTO_CLOSE int layers = open_folder(AT_FDCWD, snapshot->layers_path);
    AUTO_CLOSE int work = layers < 0 || mkdirat(dir, WORK_FOLDER, 0700) < 0 ? -1 : open_folder(dir, WORK_FOLDER);
    int status =
        work < 0 ? state_folder_fail(error, "copy the snapshot's files") : write_tree(layers, part, work, error);
    if (status >= 0 && renameat(work, LAYER_TREE, dir, name) < 0)
        status = state_folder_fail(error, "copy the snapshot's files");
    remove_tree(dir, WORK_FOLDER);
    return status < 0 ? status : 0;
}
