#include "guest/limit_watchdog.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/memory_pressure.h"
#include "os/process.h"
#include "os/shared_memory.h"
#include "os/system.h"
#include "os/tree_size.h"
#include "protocol/limit_watch.h"

#include <signal.h>

enum {
    SHORTEST_WAIT_MS = 20,
    LONGEST_WAIT_MS = 1000,
    /* About the most that a sandbox can take in a millisecond, from which follows when to sample next. */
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
    bool has_sampled, is_wanted, is_held;
    uint64_t stored_bytes, persistent_bytes, volume_bytes; /* at the last sample */
    uint64_t volumes_due_ms;
} watchdog;

struct sample {
    struct processes processes;
    uint64_t wait_ms;
};

static void sample_again_before(struct sample *sample, uint64_t used, uint64_t limit, uint64_t per_ms)
{
    uint64_t wait_ms = used < limit ? (limit - used) / per_ms : 0;
    if (wait_ms < sample->wait_ms)
        sample->wait_ms = wait_ms;
}

static const struct processes *list_once(struct sample *sample)
{
    if (!sample->processes.items)
        processes_list(getpid(), &sample->processes);
    return &sample->processes;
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

static void kill_all(struct sample *sample, enum ceiling ceiling)
{
    const struct processes *processes = list_once(sample);
    report(ceiling);
    for (size_t i = 0; i < processes->count; i++)
        if (may_kill(&processes->items[i]))
            kill(processes->items[i].pid, SIGKILL);
}

/* The whole host's count is quick to get, and mostly shows that the sandbox's is far from the limit. */
static uint64_t tasks_at_most(struct sample *sample, uint64_t limit)
{
    uint64_t count = system_task_count();
    if (count && count < limit)
        return count;
    const struct processes *processes = list_once(sample);
    count = 1;
    for (size_t i = 0; i < processes->count; i++)
        count += processes->items[i].threads;
    return count;
}

static void check_tasks(struct sample *sample)
{
    const struct watch_request *request = &watchdog.request;
    uint64_t count = tasks_at_most(sample, request->tasks);
    if (request->tasks_are_capped && count >= request->tasks)
        report(CEILING_PIDS);
    else if (count > request->tasks)
        kill_all(sample, CEILING_PIDS);
    if (!request->tasks_are_capped)
        sample_again_before(sample, count, request->tasks, TASKS_PER_MS);
}

static struct file_use measure_files(void)
{
    const struct watch_request *request = &watchdog.request;
    return shared_memory_measure_files(&request->folders, request->own_file_systems, request->disk_bytes);
}

/* Killing frees none of it, so only further growth is a reason to kill. */
static void check_disk(struct sample *sample)
{
    uint64_t stored_bytes = measure_files().stored_bytes;
    if (stored_bytes > watchdog.request.disk_bytes && stored_bytes > watchdog.stored_bytes)
        kill_all(sample, CEILING_DISK);
    watchdog.stored_bytes = stored_bytes;
    sample_again_before(sample, stored_bytes, watchdog.request.disk_bytes, BYTES_PER_MS);
}

/* As for the disk. Volumes may hold many more files, and so their rest has no bound. */
static void check_volumes(struct sample *sample)
{
    const struct watch_request *request = &watchdog.request;
    uint64_t began_ms = clock_now_ms();
    uint64_t bytes = 0;
    if (began_ms >= watchdog.volumes_due_ms) {
        for (size_t i = 0; i < request->volumes.count; i++)
            bytes += tree_size_of(request->volumes.items[i]).bytes;
        if (bytes > request->volume_bytes && bytes > watchdog.volume_bytes)
            kill_all(sample, CEILING_DISK);
        watchdog.volume_bytes = bytes;
        watchdog.volumes_due_ms = began_ms + (clock_now_ms() - began_ms) * REST_PER_WORK;
    }
    sample_again_before(sample, watchdog.volume_bytes, request->volume_bytes, BYTES_PER_MS);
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

/* Returns what is in use. `persistent_bytes` outlives any process. */
static uint64_t limit_processes(struct sample *sample, uint64_t persistent_bytes, uint64_t limit_bytes)
{
    struct processes *processes = &sample->processes;
    uint64_t named_bytes = persistent_bytes + shared_memory_anonymous_bytes(list_once(sample));
    /* A process inherits this, but may have undone it to have the kernel kill one of the host's in its place. */
    for (size_t i = 0; i < processes->count; i++)
        memory_pressure_kill_first(processes->items[i].thread);
    if (total_bytes(processes, named_bytes) > limit_bytes)
        processes_measure_shares(processes);
    uint64_t used_bytes = total_bytes(processes, named_bytes);
    if (used_bytes > limit_bytes && used_bytes - persistent_bytes > limit_bytes / PROCESS_SHARE)
        kill_largest(processes, used_bytes - limit_bytes);
    return used_bytes;
}

static void check_memory(struct sample *sample)
{
    const struct watch_request *request = &watchdog.request;
    uint64_t used_bytes = memory_pressure_used_bytes();
    if (used_bytes > request->memory_bytes) {
        uint64_t file_bytes = measure_files().memory_bytes;
        uint64_t persistent_bytes = file_bytes + (request->own_ipc ? shared_memory_ipc_bytes() : 0);
        if (persistent_bytes > request->memory_bytes && persistent_bytes > watchdog.persistent_bytes) {
            kill_all(sample, CEILING_MEMORY);
            if (request->own_ipc)
                shared_memory_remove_ipc();
            persistent_bytes = file_bytes;
        } else {
            used_bytes = limit_processes(sample, persistent_bytes, request->memory_bytes);
        }
        watchdog.persistent_bytes = persistent_bytes;
    }
    sample_again_before(sample, used_bytes, request->memory_bytes, BYTES_PER_MS);
}

static void on_timer(void *owner)
{
    struct sample sample = { .wait_ms = LONGEST_WAIT_MS };
    uint64_t began_ms = clock_now_ms();
    (void)owner;
    if (watchdog.request.tasks)
        check_tasks(&sample);
    if (watchdog.request.disk_bytes)
        check_disk(&sample);
    if (watchdog.request.volumes.count)
        check_volumes(&sample);
    if (watchdog.request.memory_bytes)
        check_memory(&sample);
    processes_free(&sample.processes);
    /* A run that has lasted until now has no more use for the code that set it up. */
    if (!watchdog.has_sampled && !watchdog.request.has_slots)
        process_release_code();
    watchdog.has_sampled = true;
    /* Up to a point: on a crowded CPU a sample takes long without being much work. */
    uint64_t rest_ms = SHORTEST_WAIT_MS + (clock_now_ms() - began_ms) * REST_PER_WORK;
    rest_ms = rest_ms < LONGEST_WAIT_MS ? rest_ms : LONGEST_WAIT_MS;
    timer_start(watchdog.loop, &watchdog.timer, sample.wait_ms > rest_ms ? sample.wait_ms : rest_ms);
}

void limit_watchdog_hold(bool held)
{
    watchdog.is_held = held;
    if (held)
        timer_stop(&watchdog.timer);
    else if (watchdog.is_wanted)
        timer_start(watchdog.loop, &watchdog.timer, SHORTEST_WAIT_MS);
}

void limit_watchdog_handle(struct loop *loop, struct channel *channel, struct message *message)
{
    if (message->type == GUEST_WATCH) {
        watchdog.loop = loop;
        watchdog.channel = channel;
        watchdog.timer.due = on_timer;
        watchdog.timer.is_urgent = true;
        watch_request_get(&message->body, &watchdog.request);
        watchdog.is_wanted = true;
        limit_watchdog_hold(watchdog.is_held);
    } else if (message->type == GUEST_REST && watchdog.loop) {
        watchdog.is_wanted = false;
        on_timer(NULL);
        timer_stop(&watchdog.timer);
    }
}

/* The command itself has gone, and was one of them. */
void limit_watchdog_catch_up(void)
{
    struct sample sample = { 0 };
    uint64_t limit = watchdog.request.tasks;
    if (limit > 2 && watchdog.request.tasks_are_capped && tasks_at_most(&sample, limit - 1) >= limit - 1)
        report(CEILING_PIDS);
    processes_free(&sample.processes);
}
