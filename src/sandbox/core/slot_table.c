#include "sandbox/slot_table.h"

#include "base/scope.h"

static struct slot *find_idle(const struct keeper *keeper)
{
    struct slot *slot = keeper->slots;
    while (slot && (slot->job || slot->spent))
        slot = slot->next;
    return slot;
}

static struct slot *add_slot(struct keeper *keeper, cordon_error *error)
{
    size_t count = 0;
    for (const struct slot *slot = keeper->slots; slot; slot = slot->next)
        count++;
    if (count >= KEEPER_MAX_JOBS) {
        error_set(error, CORDON_ERROR_LIMIT, "a sandbox runs at most %d execs at once", KEEPER_MAX_JOBS);
        return NULL;
    }
    AUTO_FREE struct slot *slot = calloc(1, sizeof(*slot));
    if (!slot) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    if (keeper->cgroup && !keeper->plan->one_shot && !(slot->cgroup = cgroup_create_child(keeper->cgroup, error)))
        return NULL;
    slot->id = ++keeper->last_slot_id;
    slot->next = keeper->slots;
    keeper->slots = slot;
    return take_pointer(&slot);
}

struct slot *slot_acquire(struct keeper *keeper, struct job *job, cordon_error *error)
{
    struct slot *slot = find_idle(keeper);
    if (slot || (slot = add_slot(keeper, error)))
        slot->job = job;
    return slot;
}

struct cgroup *slot_cgroup(const struct keeper *keeper, const struct slot *slot)
{
    return keeper->plan->one_shot ? keeper->cgroup : slot->cgroup;
}

int slot_add_join_fds(struct keeper *keeper, const struct slot *slot, struct message *message, cordon_error *error)
{
    int fds[CGROUP_MAX_JOIN_FDS];
    const struct cgroup *cgroup = slot_cgroup(keeper, slot);
    int count = cgroup && !slot->known_to_guest ? cgroup_open_join_fds(cgroup, fds, error) : 0;
    for (int i = 0; i < count; i++)
        message_add_fd(message, fds[i]);
    return count < 0 ? count : 0;
}

void slot_release(struct keeper *keeper, struct slot *slot)
{
    slot->spent |= find_idle(keeper) != NULL;
    slot->job = NULL;
    if (!slot->known_to_guest)
        slot_forget(keeper, slot);
    else if (slot->spent && keeper->channel && !keeper->plan->one_shot)
        channel_post(keeper->channel, COMMAND_RETIRE, slot->id, NULL);
}

void slot_forget(struct keeper *keeper, struct slot *slot)
{
    struct slot **link = &keeper->slots;
    while (*link && *link != slot)
        link = &(*link)->next;
    if (*link)
        *link = slot->next;
    cgroup_destroy(slot->cgroup);
    free(slot);
}

struct slot *slot_find(const struct keeper *keeper, uint32_t id)
{
    struct slot *slot = keeper->slots;
    while (slot && slot->id != id)
        slot = slot->next;
    return slot;
}

struct usage slot_usage(struct keeper *keeper, const struct slot *slot)
{
    if (!slot->cgroup)
        return keeper_usage(keeper);
    struct usage usage = cgroup_usage(slot->cgroup);
    ceilings_add_usage(keeper, &usage);
    return usage;
}
