/* Memory that a sandbox holds apart from its processes' own: files, System V objects and anonymous files. It is
 * measured from inside. */
#pragma once

#include "base/list.h"
#include "os/process_tree.h"

struct file_use {
    uint64_t stored_bytes;
    uint64_t memory_bytes; /* of those that are kept in memory, with their inodes */
};

/* With `own_file_systems`, each folder is on a file system that holds nothing else, and only those in memory are
 * measured. Otherwise each folder is walked: those on a disk only with `count_disks`. */
struct file_use shared_memory_measure_files(const struct strings *folders, bool own_file_systems, bool count_disks);

/* Both are for a sandbox that sees no System V objects but its own. */
uint64_t shared_memory_ipc_bytes(void);
void shared_memory_remove_ipc(void);

/* Of the anonymous files that the processes have open. */
uint64_t shared_memory_anonymous_bytes(const struct processes *processes);
