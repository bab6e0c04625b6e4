#include "os/process_tree.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include "os/linux/proc.h"
#include <fcntl.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

enum { STATUS_MAX_BYTES = 1 << 20 }; /* it lists up to 65,536 groups */

static bool read_thread_file(pid_t thread, const char *name, struct buffer *text)
{
    char path[48];
    text_print(path, sizeof(path), "/proc/%d/%s", thread, name);
    return file_read(AT_FDCWD, path, STATUS_MAX_BYTES, text) == 0 && text->size > 0;
}

static bool read_status(struct process *process, pid_t thread)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!read_thread_file(thread, "status", &text))
        return false;
    process->parent = (pid_t)proc_figure(text.data, "\nPPid:");
    process->thread = strstr(text.data, "\nVmSize:") ? thread : 0;
    process->threads = proc_figure(text.data, "\nThreads:");
    process->page_table_bytes = proc_figure(text.data, "\nVmPTE:");
    process->private_bytes =
        proc_figure(text.data, "\nRssAnon:") + proc_figure(text.data, "\nVmSwap:") + process->page_table_bytes;
    process->shared_bytes = proc_figure(text.data, "\nRssShmem:");
    return true;
}

static pid_t next_pid(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

/* A process whose first thread has ended looks like a zombie. */
static void find_live_thread(struct process *process)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/task", process->pid);
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, path);
    for (pid_t thread; !process->thread && (thread = next_pid(listing));)
        read_status(process, thread);
}

static int compare_by_pid(const void *pid, const void *process)
{
    return *(const pid_t *)pid - ((const struct process *)process)->pid;
}

/* /proc lists in ascending order, which puts most parents first, so that few passes are needed. */
static void keep_descendants(pid_t ancestor, struct processes *list)
{
    for (bool found = true; found;) {
        found = false;
        for (struct process *process = list->items; process < list->items + list->count; process++) {
            const struct process *parent =
                bsearch(&process->parent, list->items, list->count, sizeof(*process), compare_by_pid);
            if (!process->descends && (process->parent == ancestor || (parent && parent->descends)))
                found = process->descends = true;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].descends)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

void processes_list(pid_t ancestor, struct processes *list)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, "/proc");
    processes_free(list);
    for (pid_t pid; (pid = next_pid(listing));) {
        /* All else in a PID namespace descends from its first process, whatever has become of the parents. */
        struct process process = { .pid = pid, .descends = ancestor == 1 };
        if (pid == ancestor || kill(pid, 0) < 0 || !read_status(&process, pid))
            continue;
        if (!process.thread && process.threads > 1)
            find_live_thread(&process);
        struct process *added = array_append(&list->items, &list->count, sizeof(process));
        if (added)
            *added = process;
    }
    if (list->count && ancestor != 1)
        keep_descendants(ancestor, list);
}

void processes_free(struct processes *list)
{
    free(list->items);
    *list = (struct processes){ 0 };
}

/* A process that has made itself undumpable cannot be looked into, and keeps its larger figures. */
static void measure_share(struct process *process)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    /* Between vfork and exec, the memory is the parent's. */
    if (syscall(SYS_kcmp, process->pid, process->parent, KCMP_VM, 0, 0) == 0) {
        process->private_bytes = process->shared_bytes = 0;
    } else if (read_thread_file(process->thread, "smaps_rollup", &text) && strstr(text.data, "\nPss_Anon:")) {
        process->private_bytes =
            proc_figure(text.data, "\nPss_Anon:") + proc_figure(text.data, "\nSwapPss:") + process->page_table_bytes;
        process->shared_bytes = proc_figure(text.data, "\nPss_Shmem:");
    }
}

/* The share of one that ends meanwhile passes to those that are measured later, and must not count twice. */
void processes_measure_shares(struct processes *list)
{
    for (size_t i = 0; i < list->count; i++)
        measure_share(&list->items[i]);
    for (struct process *process = list->items; process < list->items + list->count; process++) {
        struct process now = { 0 };
        if (!read_status(&now, process->thread) || !now.thread)
            process->private_bytes = process->shared_bytes = 0;
        else if (now.private_bytes < process->private_bytes)
            process->private_bytes = now.private_bytes;
    }
}

/* The fields of "stat" are counted from the one after the name, which may hold any character. */
static uint64_t cpu_ticks(pid_t pid, bool with_own)
{
    enum { OWN_FIELD = 11, CHILDREN_FIELD = 13, END_FIELD = 15 };
    AUTO(buffer_free) struct buffer text = { 0 };
    const char *at = read_thread_file(pid, "stat", &text) ? strrchr(text.data, ')') : NULL;
    uint64_t ticks = 0;
    for (int field = 0; at && field < END_FIELD && (at = strchr(at + 1, ' ')); field++)
        if (field >= (with_own ? OWN_FIELD : CHILDREN_FIELD))
            ticks += strtoull(at, NULL, 10);
    return ticks;
}

uint64_t processes_cpu_us(pid_t ancestor, const struct processes *list)
{
    uint64_t ticks = cpu_ticks(ancestor, false);
    for (size_t i = 0; i < list->count; i++)
        ticks += cpu_ticks(list->items[i].pid, true);
    return ticks * (1000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}
