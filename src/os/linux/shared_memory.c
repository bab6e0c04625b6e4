#include "os/shared_memory.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/tree_size.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* About what the kernel takes for an inode with its name, and for one message or semaphore. */
enum { INODE_BYTES = 1024, IPC_ITEM_BYTES = 64 };
enum { BLOCK_BYTES = 512, MAX_DESCRIPTORS = 1 << 16 };

/* Device or inode numbers. */
struct seen {
    uint64_t *items;
    size_t count;
};

static void seen_free(struct seen *seen)
{
    free(seen->items);
}

static bool is_new(struct seen *seen, uint64_t number)
{
    for (size_t i = 0; i < seen->count; i++)
        if (seen->items[i] == number)
            return false;
    uint64_t *added = array_append(&seen->items, &seen->count, sizeof(number));
    if (added)
        *added = number;
    return true;
}

struct file_use shared_memory_measure_files(const struct strings *folders, bool own_file_systems, bool count_disks)
{
    AUTO(seen_free) struct seen devices = { 0 };
    struct file_use use = { 0 };
    for (size_t i = 0; i < folders->count; i++) {
        char *folder = folders->items[i];
        struct stat status;
        struct statfs system;
        if (stat(folder, &status) < 0 || statfs(folder, &system) < 0)
            continue;
        bool in_memory = system.f_type == TMPFS_MAGIC;
        struct tree_size contents = { 0 };
        if (!own_file_systems && (in_memory || count_disks))
            contents = tree_size_of(folder);
        else if (in_memory && is_new(&devices, status.st_dev))
            contents = (struct tree_size){ (system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize,
                                           system.f_files - system.f_ffree };
        use.stored_bytes += contents.bytes;
        use.memory_bytes += in_memory ? contents.bytes + contents.inodes * INODE_BYTES : 0;
    }
    return use;
}

struct ipc_totals {
    struct shm_info segments;
    struct msginfo queues;
    struct seminfo sets;
    int last_segment, last_queue, last_set; /* the highest index in use of each */
};

static struct ipc_totals ipc_totals(void)
{
    struct ipc_totals totals = { 0 };
    totals.last_segment = shmctl(0, SHM_INFO, (struct shmid_ds *)&totals.segments);
    totals.last_queue = msgctl(0, MSG_INFO, (struct msqid_ds *)&totals.queues);
    totals.last_set = semctl(0, 0, SEM_INFO, &totals.sets);
    return totals;
}

/* These two requests reuse the fields: msgmap counts messages, msgtql their bytes, and semaem semaphores. */
uint64_t shared_memory_ipc_bytes(void)
{
    struct ipc_totals totals = ipc_totals();
    return (totals.segments.shm_rss + totals.segments.shm_swp) * (uint64_t)sysconf(_SC_PAGESIZE) +
           (uint64_t)totals.queues.msgtql +
           ((uint64_t)totals.queues.msgmap + (uint64_t)totals.sets.semaem) * IPC_ITEM_BYTES;
}

/* An unused index gives the id -1, which removes nothing. */
void shared_memory_remove_ipc(void)
{
    struct ipc_totals totals = ipc_totals();
    for (int i = 0; i <= totals.last_segment; i++)
        shmctl(shmctl(i, SHM_STAT_ANY, &(struct shmid_ds){ 0 }), IPC_RMID, NULL);
    for (int i = 0; i <= totals.last_queue; i++)
        msgctl(msgctl(i, MSG_STAT_ANY, &(struct msqid_ds){ 0 }), IPC_RMID, NULL);
    for (int i = 0; i <= totals.last_set; i++)
        semctl(semctl(i, 0, SEM_STAT_ANY, &(struct semid_ds){ 0 }), 0, IPC_RMID);
}

/* The link's text is read first, since a stat of any other file could hang on a dead network mount. */
static bool is_memfd(int descriptors, const char *name, struct stat *status)
{
    char target[sizeof("/memfd:")] = { 0 };
    return readlinkat(descriptors, name, target, sizeof(target) - 1) > 0 && text_equal(target, "/memfd:") &&
           fstatat(descriptors, name, status, 0) == 0;
}

uint64_t shared_memory_anonymous_bytes(const struct processes *processes)
{
    AUTO(seen_free) struct seen inodes = { 0 };
    uint64_t bytes = 0;
    size_t left = MAX_DESCRIPTORS;
    for (size_t i = 0; i < processes->count && left; i++) {
        char path[32];
        struct stat status;
        text_print(path, sizeof(path), "/proc/%d/fd", processes->items[i].thread);
        AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, path);
        for (const struct dirent *entry; listing && left && (entry = listing_next(listing)); left--)
            if (is_memfd(dirfd(listing), entry->d_name, &status) && status.st_blocks && is_new(&inodes, status.st_ino))
                bytes += (uint64_t)status.st_blocks * BLOCK_BYTES;
    }
    return bytes;
}
