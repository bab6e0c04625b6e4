#include "sandbox/core/fallback_limits.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/confined_process.h"
#include "os/memory_pressure.h"
#include "os/system.h"
#include "sandbox/core/slot_table.h"

/* Long enough that a run of short execs is watched as one. */
enum { IDLE_AFTER_MS = 50 };

/* Where slots share a Landlock layer, the guest has a thread that keeps it. */
static uint64_t count_guest_tasks(const struct keeper *keeper)
{
    const struct guest_start *guest = &keeper->instance.guest;
    bool has_layer = keeper->guard || (keeper->plan->required & CAN(COMMAND_ALLOW_LIST));
    return has_layer && !keeper->plan->one_shot && (guest->walls & WALL_PID_NAMESPACE) ? 2 : 1;
}

/* An rlimit counts the guest too. No rlimit binds the host's root, and without a user namespace one counts all the
 * user's processes, of which there are at most as many as the host has. Under a private root it caps each
 * account, and their sum is watched. */
static void limit_tasks(struct keeper *keeper, bool has_own_count)
{
    struct instance *instance = &keeper->instance;
    struct watch_request *request = &keeper->fallback_limits.request;
    if (keeper_group_has(keeper, RESOURCE_PIDS))
        return;
    request->tasks = instance->local.ceilings.pids + count_guest_tasks(keeper);
    request->tasks_are_capped = has_own_count;
    bool counts_only_own = has_own_count || keeper->plan->root.is_on;
    uint64_t others = counts_only_own ? 0 : system_task_count();
    instance->guest.setup.processes = counts_only_own || others ? request->tasks + others : 0;
}

static void list_private_folders(const struct instance *instance, struct watch_request *request)
{
    const struct view *view = &instance->plan->view;
    request->own_file_systems = instance->guest.walls & WALL_MOUNT_NAMESPACE;
    for (size_t i = 0; request->own_file_systems && i < view->count; i++)
        if (view->entries[i].kind == ENTRY_PRIVATE && !entry_is_kept(&view->entries[i]))
            strings_add(&request->folders, view->entries[i].path);
    strings_add_all(&request->folders, &instance->local.scratch_folders);
}

static void list_volumes(const struct plan *plan, struct watch_request *request)
{
    request->volume_bytes = plan->policy->volume_bytes;
    for (size_t i = 0; i < plan->view.count; i++)
        if (plan->view.entries[i].is_volume)
            strings_add(&request->volumes, plan->view.entries[i].path);
}

int fallback_limits_apply(struct keeper *keeper, cordon_error *error)
{
    struct instance *instance = &keeper->instance;
    struct watch_request *request = &keeper->fallback_limits.request;
    const struct limits *stated = &keeper->plan->policy->limits;
    request->has_slots = !keeper->plan->one_shot;
    list_volumes(keeper->plan, request);
    if (request->volumes.failed)
        return fail_memory(error);
    if (!keeper->provider->local)
        return 0;
    limit_tasks(keeper, instance->local.counts_own_processes);
    if (stated->milli_cpus && !keeper_group_has(keeper, RESOURCE_CPUS))
        confined_process_narrow_cpus(instance->local.guest_pid, stated->milli_cpus);
    request->memory_bytes = keeper_group_has(keeper, RESOURCE_MEMORY) ? 0 : instance->local.ceilings.memory_bytes;
    request->disk_bytes = instance->local.shares_one_tmpfs ? 0 : stated->disk_bytes;
    request->own_ipc = instance->guest.walls & WALL_IPC_NAMESPACE;
    list_private_folders(instance, request);
    memory_pressure_kill_first(instance->local.guest_pid); /* once the guest has its set-up, only root could */
    return request->folders.failed ? fail_memory(error) : 0;
}

/* Stops the watchdog, so that an idle sandbox never wakes. */
static void on_idle(void *owner)
{
    struct keeper *keeper = owner;
    if (!slot_table_is_idle(keeper) || !keeper->channel)
        return;
    keeper->fallback_limits.watching = false;
    channel_post(keeper->channel, GUEST_REST, 0, NULL);
}

void fallback_limits_follow_jobs(struct keeper *keeper)
{
    struct fallback_limits *limits = &keeper->fallback_limits;
    const struct watch_request *request = &limits->request;
    bool busy = keeper->plan->one_shot || !slot_table_is_idle(keeper);
    if (busy && !limits->watching &&
        (request->memory_bytes || request->disk_bytes || request->tasks || request->volumes.count)) {
        AUTO(buffer_free) struct buffer body = { 0 };
        watch_request_put(&body, request);
        channel_post(keeper->channel, GUEST_WATCH, 0, &body);
        limits->watching = true;
    } else if (!busy && limits->watching) {
        limits->idle_timer.due = on_idle;
        limits->idle_timer.owner = keeper;
        timer_start(keeper->loop, &limits->idle_timer, IDLE_AFTER_MS);
    }
}

int fallback_limits_note_reached(struct keeper *keeper, struct message *message, cordon_error *error)
{
    uint32_t ceiling = cursor_u32(&message->body);
    if (ceiling >= CEILING_COUNT)
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox reported the unknown limit %u", ceiling);
    keeper->fallback_limits.reached[ceiling]++;
    if (ceiling == CEILING_DISK)
        keeper->fallback_limits.disk_reached_us = clock_now_us();
    /* A tree that keeps forking grows faster than the guest can list and kill it. */
    return ceiling == CEILING_PIDS && !keeper->fallback_limits.request.tasks_are_capped;
}

void fallback_limits_free(struct fallback_limits *limits)
{
    timer_stop(&limits->idle_timer);
    watch_request_free(&limits->request);
    *limits = (struct fallback_limits){ 0 };
}

void fallback_limits_add_usage(const struct keeper *keeper, struct usage *usage)
{
    const struct fallback_limits *limits = &keeper->fallback_limits;
    if (limits->request.memory_bytes)
        usage->oom_kills = limits->reached[CEILING_MEMORY];
    if (limits->request.tasks)
        usage->refused_forks = limits->reached[CEILING_PIDS];
}

bool fallback_limits_disk_is_full(const struct keeper *keeper)
{
    const struct watch_request *request = &keeper->fallback_limits.request;
    return request->own_file_systems &&
           confined_process_has_full_folder(keeper->instance.local.guest_pid, &request->folders);
}
