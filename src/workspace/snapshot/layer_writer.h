/* Carries out a layer_task. The source is hostile: it is read one name at a time, no link in it is followed, and
 * nothing but regular files and folders is opened. A folder is made in the layer only once something in it has changed.
 */
#pragma once

#include "workspace/snapshot/layer_task.h"

/* `fds` are by enum layer_task_fd, and stay the caller's. Counts the layer's bytes and entries: no entries means that
 * nothing has changed. */
int layer_write(const struct layer_task *task, int layers, const int *fds, struct snapshot_layer *layer,
                cordon_error *error);
