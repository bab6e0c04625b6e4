#include "guest/limit_watchdog.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/shared_memory.h"

#include <fcntl.h>
#include <signal.h>

enum {
    SHORTEST_WAIT_MS = 20,
    LONGEST_WAIT_MS = 1000,
    /* About the most that a sandbox can take in a millisecond, from which follows when to look next. */
    BYTES_PER_MS = 4 << 20,
    TASKS_PER_MS = 32,
    REST_PER_WORK = 10,
    /* However much its files take, this part of the limit is left to processes, so that one can remove them. */
    PROCESS_SHARE = 8,
    SLOT_MAX_BYTES = 8 << 20,
};

static struct {
    struct loop *loop;
    struct channel *channel;
    struct watch_request request;
    struct timer timer;
    bool has_looked;
    uint64_t stored_bytes, lasting_bytes; /* at the last look */
} watchdog;

struct look {
    struct processes processes;
    uint64_t wait_ms;
};

static void look_again_before(struct look *look, uint64_t used, uint64_t limit, uint64_t per_ms)
{
    uint64_t wait_ms = used < limit ? (limit - used) / per_ms : 0;
    if (wait_ms < look->wait_ms)
        look->wait_ms = wait_ms;
}

static const struct processes *list_once(struct look *look)
{
    if (!look->processes.items)
        processes_list(getpid(), &look->processes);
    return &look->processes;
}

static void report(enum ceiling ceiling)
{
    channel_post_number(watchdog.channel, GUEST_REACHED, 0, ceiling);
}

/* A slot has to live on to tell how its command ended. */
static bool may_kill(const struct process *process)
{
    return process->thread &&
           !(watchdog.request.has_slots && process->parent == getpid() && process->private_bytes < SLOT_MAX_BYTES);
}

static void kill_all(struct look *look, enum ceiling ceiling)
{
    const struct processes *processes = list_once(look);
    report(ceiling);
    for (size_t i = 0; i < processes->count; i++)
        if (may_kill(&processes->items[i]))
            kill(processes->items[i].pid, SIGKILL);
}

/* The whole host's count is quick to get, and mostly shows that the sandbox's is far from the limit. */
static uint64_t tasks_at_most(struct look *look, uint64_t limit)
{
    uint64_t count = host_task_count();
    if (count && count < limit)
        return count;
    const struct processes *processes = list_once(look);
    count = 1;
    for (size_t i = 0; i < processes->count; i++)
        count += processes->items[i].threads;
    return count;
}

static void check_tasks(struct look *look)
{
    const struct watch_request *request = &watchdog.request;
    uint64_t count = tasks_at_most(look, request->tasks);
    if (request->tasks_are_capped && count >= request->tasks)
        report(CEILING_PIDS);
    else if (count > request->tasks)
        kill_all(look, CEILING_PIDS);
    if (!request->tasks_are_capped)
        look_again_before(look, count, request->tasks, TASKS_PER_MS);
}

/* Killing frees none of it, so only further growth is punished. */
static void check_disk(struct look *look)
{
    uint64_t stored_bytes = private_files_measure(&watchdog.request).stored_bytes;
    if (stored_bytes > watchdog.request.disk_bytes && stored_bytes > watchdog.stored_bytes)
        kill_all(look, CEILING_DISK);
    watchdog.stored_bytes = stored_bytes;
    look_again_before(look, stored_bytes, watchdog.request.disk_bytes, BYTES_PER_MS);
}

static uint64_t host_used_bytes(void)
{
    char text[4096];
    if (file_read_line(AT_FDCWD, "/proc/meminfo", text, sizeof(text)) < 0)
        return UINT64_MAX;
    return proc_figure(text, "MemTotal:") - proc_figure(text, "\nMemAvailable:") + proc_figure(text, "\nSwapTotal:") -
           proc_figure(text, "\nSwapFree:");
}

/* What is mapped is mostly among what is known by name, and must not count twice. */
static uint64_t total_bytes(const struct processes *processes, uint64_t named_bytes)
{
    uint64_t private_bytes = 0;
    uint64_t mapped_bytes = 0;
    for (size_t i = 0; i < processes->count; i++) {
        private_bytes += processes->items[i].private_bytes;
        mapped_bytes += processes->items[i].shared_bytes;
    }
    return private_bytes + (mapped_bytes > named_bytes ? mapped_bytes : named_bytes);
}

static uint64_t size_of(const struct process *process)
{
    return process->private_bytes + process->shared_bytes;
}

static int largest_first(const void *a, const void *b)
{
    return size_of(a) < size_of(b) ? 1 : size_of(a) > size_of(b) ? -1 : 0;
}

static void kill_largest(struct processes *processes, uint64_t excess_bytes)
{
    qsort(processes->items, processes->count, sizeof(struct process), largest_first);
    report(CEILING_MEMORY);
    uint64_t freed_bytes = 0;
    for (size_t i = 0; i < processes->count && freed_bytes < excess_bytes; i++)
        if (may_kill(&processes->items[i]) && kill(processes->items[i].pid, SIGKILL) == 0)
            freed_bytes += size_of(&processes->items[i]);
}

/* A process may lower the score that it inherited, to have the kernel kill one of the host's in its place. */
static void restore_oom_scores(const struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        char path[48];
        text_print(path, sizeof(path), "/proc/%d/oom_score_adj", processes->items[i].thread);
        file_write_text(AT_FDCWD, path, FIRST_TO_BE_KILLED);
    }
}

/* Returns what is in use. `lasting_bytes` outlives any process. */
static uint64_t hold_processes(struct look *look, uint64_t lasting_bytes, uint64_t limit_bytes)
{
    struct processes *processes = &look->processes;
    uint64_t named_bytes = lasting_bytes + memfd_bytes(list_once(look));
    restore_oom_scores(processes);
    if (total_bytes(processes, named_bytes) > limit_bytes)
        processes_measure_shares(processes);
    uint64_t used_bytes = total_bytes(processes, named_bytes);
    if (used_bytes > limit_bytes && used_bytes - lasting_bytes > limit_bytes / PROCESS_SHARE)
        kill_largest(processes, used_bytes - limit_bytes);
    return used_bytes;
}

static void check_memory(struct look *look)
{
    const struct watch_request *request = &watchdog.request;
    uint64_t used_bytes = host_used_bytes();
    if (used_bytes > request->memory_bytes) {
        uint64_t file_bytes = private_files_measure(request).memory_bytes;
        uint64_t lasting_bytes = file_bytes + (request->own_ipc ? ipc_bytes() : 0);
        if (lasting_bytes > request->memory_bytes && lasting_bytes > watchdog.lasting_bytes) {
            kill_all(look, CEILING_MEMORY);
            if (request->own_ipc)
                ipc_remove_all();
            lasting_bytes = file_bytes;
        } else {
            used_bytes = hold_processes(look, lasting_bytes, request->memory_bytes);
        }
        watchdog.lasting_bytes = lasting_bytes;
    }
    look_again_before(look, used_bytes, request->memory_bytes, BYTES_PER_MS);
}

static void on_timer(void *owner)
{
    struct look look = { .wait_ms = LONGEST_WAIT_MS };
    uint64_t began_ms = clock_now_ms();
    (void)owner;
    if (watchdog.request.tasks)
        check_tasks(&look);
    if (watchdog.request.disk_bytes)
        check_disk(&look);
    if (watchdog.request.memory_bytes)
        check_memory(&look);
    processes_free(&look.processes);
    /* A run that has lasted until now has no more use for the code that set it up. */
    if (!watchdog.has_looked && !watchdog.request.has_slots)
        harden_code();
    watchdog.has_looked = true;
    /* Up to a point: on a crowded CPU a look takes long without being much work. */
    uint64_t rest_ms = SHORTEST_WAIT_MS + (clock_now_ms() - began_ms) * REST_PER_WORK;
    rest_ms = rest_ms < LONGEST_WAIT_MS ? rest_ms : LONGEST_WAIT_MS;
    timer_start(watchdog.loop, &watchdog.timer, look.wait_ms > rest_ms ? look.wait_ms : rest_ms);
}

int watchdog_handle(struct loop *loop, struct channel *channel, struct message *message)
{
    if (message->type == GUEST_WATCH) {
        watchdog.loop = loop;
        watchdog.channel = channel;
        watchdog.timer.due = on_timer;
        watch_request_get(&message->body, &watchdog.request);
        timer_start(loop, &watchdog.timer, SHORTEST_WAIT_MS);
    } else if (message->type == GUEST_REST && watchdog.loop) {
        on_timer(NULL);
        timer_stop(&watchdog.timer);
    }
    return 0;
}

/* The command itself has gone, and was one of them. */
void watchdog_catch_up(void)
{
    struct look look = { 0 };
    uint64_t limit = watchdog.request.tasks;
    if (limit > 2 && watchdog.request.tasks_are_capped && tasks_at_most(&look, limit - 1) >= limit - 1)
        report(CEILING_PIDS);
    processes_free(&look.processes);
}
