#include "sandbox/fallback_limits.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/descriptors.h"
#include "sandbox/job_state.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/vfs.h>

/* Long enough that a run of short execs is watched as one. */
enum { REST_AFTER_MS = 50 };

struct limits ceilings_of(const struct limits *stated)
{
    struct limits limits = *stated;
    if (!limits.disk_bytes)
        limits.disk_bytes = limits.memory_bytes ? limits.memory_bytes : default_disk_bytes();
    if (!limits.memory_bytes)
        limits.memory_bytes = default_memory_bytes();
    if (!limits.pids)
        limits.pids = default_pids();
    return limits;
}

/* Commands inherit it. Once the guest has its set-up, only root could write this. */
static void offer_to_oom_killer(pid_t guest)
{
    char path[48];
    text_print(path, sizeof(path), "/proc/%d/oom_score_adj", guest);
    file_write_text(AT_FDCWD, path, FIRST_TO_BE_KILLED);
}

/* Sandboxes begin at different CPUs, so that they do not all crowd on the first. A command could widen it again. */
static void narrow_cpus(pid_t guest, uint64_t milli_cpus)
{
    cpu_set_t cpus;
    if (sched_getaffinity(guest, sizeof(cpus), &cpus) < 0)
        return;
    int64_t first = guest % CPU_COUNT(&cpus);
    int64_t count = CPU_COUNT(&cpus);
    for (int64_t cpu = 0, rank = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET((size_t)cpu, &cpus) && (uint64_t)((first + rank++) % count) * 1000 >= milli_cpus)
            CPU_CLR((size_t)cpu, &cpus);
    sched_setaffinity(guest, sizeof(cpus), &cpus);
}

/* An rlimit counts the guest too. No rlimit binds the host's root, and without a user namespace one counts all the
 * user's processes, of which there are at most as many as the host has. */
static void limit_tasks(struct keeper *keeper, bool has_own_count)
{
    struct instance *instance = &keeper->instance;
    struct watch_request *request = &keeper->ceilings.request;
    if (keeper_has_cgroup(keeper, CGROUP_PIDS))
        return;
    request->tasks = instance->local.ceilings.pids + 1;
    request->tasks_are_capped = has_own_count;
    uint64_t others = has_own_count ? 0 : host_task_count();
    instance->guest.setup.processes = has_own_count || others ? request->tasks + others : 0;
}

static void list_private_folders(const struct instance *instance, struct watch_request *request)
{
    const struct view *view = &instance->plan->view;
    request->own_file_systems = instance->guest.walls & WALL_MOUNT_NAMESPACE;
    for (size_t i = 0; request->own_file_systems && i < view->count; i++)
        if (view->entries[i].kind == ENTRY_PRIVATE)
            strings_add(&request->folders, view->entries[i].path);
    strings_add_all(&request->folders, &instance->local.scratch_folders);
}

int ceilings_apply(struct keeper *keeper, cordon_error *error)
{
    struct instance *instance = &keeper->instance;
    struct watch_request *request = &keeper->ceilings.request;
    const struct limits *stated = &keeper->plan->policy->limits;
    if (!keeper->provider->local)
        return 0;
    limit_tasks(keeper, instance->local.counts_own_processes);
    if (stated->milli_cpus && !keeper_has_cgroup(keeper, CGROUP_CPUS))
        narrow_cpus(instance->local.guest_pid, stated->milli_cpus);
    request->memory_bytes = keeper_has_cgroup(keeper, CGROUP_MEMORY) ? 0 : instance->local.ceilings.memory_bytes;
    request->disk_bytes = instance->local.shares_one_tmpfs ? 0 : stated->disk_bytes;
    request->has_slots = !keeper->plan->one_shot;
    request->own_ipc = instance->guest.walls & WALL_IPC_NAMESPACE;
    list_private_folders(instance, request);
    offer_to_oom_killer(instance->local.guest_pid);
    return request->folders.failed ? fail_memory(error) : 0;
}

static bool has_processes(const struct keeper *keeper)
{
    const struct job *job = keeper->jobs;
    while (job && !job->slot)
        job = job->next;
    return job != NULL;
}

/* So that an idle sandbox never wakes. */
static void on_rest(void *owner)
{
    struct keeper *keeper = owner;
    if (has_processes(keeper) || !keeper->channel)
        return;
    keeper->ceilings.watching = false;
    channel_post(keeper->channel, GUEST_REST, 0, NULL);
}

void ceilings_follow_jobs(struct keeper *keeper)
{
    struct ceilings *ceilings = &keeper->ceilings;
    const struct watch_request *request = &ceilings->request;
    bool busy = keeper->plan->one_shot || has_processes(keeper);
    if (busy && !ceilings->watching && (request->memory_bytes || request->disk_bytes || request->tasks)) {
        AUTO(buffer_free) struct buffer body = { 0 };
        watch_request_put(&body, request);
        channel_post(keeper->channel, GUEST_WATCH, 0, &body);
        ceilings->watching = true;
    } else if (!busy && ceilings->watching) {
        ceilings->rest.due = on_rest;
        ceilings->rest.owner = keeper;
        timer_start(keeper->loop, &ceilings->rest, REST_AFTER_MS);
    }
}

int ceilings_note(struct keeper *keeper, struct message *message, cordon_error *error)
{
    uint32_t ceiling = cursor_u32(&message->body);
    if (ceiling >= CEILING_COUNT)
        return fail(error, CORDON_ERROR_PROTOCOL, "the guest reported the unknown limit %u", ceiling);
    keeper->ceilings.reached[ceiling]++;
    if (ceiling == CEILING_DISK)
        keeper->ceilings.disk_reached_us = clock_now_us();
    /* A tree that keeps forking outruns the guest's list of it. */
    if (ceiling == CEILING_PIDS && !keeper->ceilings.request.tasks_are_capped)
        for (struct job *job = keeper->jobs; job; job = job->next)
            job_kill(job, OUTCOME_KILLED);
    return 0;
}

void ceilings_free(struct ceilings *ceilings)
{
    timer_stop(&ceilings->rest);
    watch_request_free(&ceilings->request);
    *ceilings = (struct ceilings){ 0 };
}

void ceilings_add_usage(const struct keeper *keeper, struct usage *usage)
{
    const struct ceilings *ceilings = &keeper->ceilings;
    if (ceilings->request.memory_bytes)
        usage->oom_kills = ceilings->reached[CEILING_MEMORY];
    if (ceilings->request.tasks)
        usage->refused_forks = ceilings->reached[CEILING_PIDS];
}

bool ceilings_disk_is_full(const struct keeper *keeper)
{
    const struct watch_request *request = &keeper->ceilings.request;
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/root", keeper->instance.local.guest_pid);
    AUTO_CLOSE int root = request->own_file_systems ? open(path, O_PATH | O_CLOEXEC) : -1;
    for (size_t i = 0; root >= 0 && i < request->folders.count; i++) {
        struct statfs system;
        AUTO_CLOSE int folder = open_without_links(root, request->folders.items[i] + 1);
        if (folder >= 0 && fstatfs(folder, &system) == 0 && (!system.f_bavail || !system.f_ffree))
            return true;
    }
    return false;
}
