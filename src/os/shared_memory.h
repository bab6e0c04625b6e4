/* Memory that a sandbox holds apart from its processes' own: files, System V objects and memfds. Measured from inside.
 */
#pragma once

#include "os/linux/process_tree.h"
#include "policy/default_limits.h"

struct file_use {
    uint64_t stored_bytes;
    uint64_t memory_bytes; /* of those on a tmpfs, with their inodes */
};

struct file_use private_files_measure(const struct watch_request *request);

/* Both are for a sandbox with an IPC namespace of its own. */
uint64_t ipc_bytes(void);
void ipc_remove_all(void);

/* Of those that the processes have open. */
uint64_t memfd_bytes(const struct processes *processes);
