#include "sandbox/core/slot_table.h"

#include "base/scope.h"

enum { MAX_SLOTS = 256 };

static struct slot_entry *find_idle(const struct keeper *keeper)
{
    struct slot_entry *slot = keeper->slots;
    while (slot && (slot->job || slot->spent))
        slot = slot->next;
    return slot;
}

static struct slot_entry *add_slot(struct keeper *keeper, cordon_error *error)
{
    size_t count = 0;
    for (const struct slot_entry *slot = keeper->slots; slot; slot = slot->next)
        count++;
    if (count >= MAX_SLOTS) {
        error_set(error, CORDON_ERROR_LIMIT, "a sandbox runs at most %d execs at once", MAX_SLOTS);
        return NULL;
    }
    AUTO_FREE struct slot_entry *slot = calloc(1, sizeof(*slot));
    if (!slot) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    if (keeper->group && !keeper->plan->one_shot && !(slot->group = resource_group_create_child(keeper->group, error)))
        return NULL;
    slot->id = ++keeper->last_slot_id;
    slot->next = keeper->slots;
    keeper->slots = slot;
    return take_pointer(&slot);
}

struct slot_entry *slot_table_acquire(struct keeper *keeper, struct job *job, cordon_error *error)
{
    struct slot_entry *slot = find_idle(keeper);
    if (!slot && !(slot = add_slot(keeper, error)))
        return NULL;
    slot->job = job;
    slot->has_processes = true;
    return slot;
}

struct resource_group *slot_table_group(const struct keeper *keeper, const struct slot_entry *slot)
{
    return keeper->plan->one_shot ? keeper->group : slot->group;
}

int slot_table_add_join_fds(struct keeper *keeper, const struct slot_entry *slot, struct message *message,
                            cordon_error *error)
{
    int fds[RESOURCE_GROUP_MAX_JOIN_FDS];
    const struct resource_group *group = slot_table_group(keeper, slot);
    int count = group && !slot->known_to_guest ? resource_group_open_join_fds(group, fds, error) : 0;
    for (int i = 0; i < count; i++)
        message_add_fd(message, fds[i]);
    return count < 0 ? count : 0;
}

void slot_table_release(struct keeper *keeper, struct slot_entry *slot)
{
    slot->spent |= find_idle(keeper) != NULL;
    slot->job = NULL;
    if (!slot->known_to_guest)
        slot_table_remove(keeper, slot);
    else if (slot->spent && keeper->channel && !keeper->plan->one_shot)
        channel_post(keeper->channel, COMMAND_RETIRE, slot->id, NULL);
}

void slot_table_remove(struct keeper *keeper, struct slot_entry *slot)
{
    struct slot_entry **link = &keeper->slots;
    while (*link && *link != slot)
        link = &(*link)->next;
    if (*link)
        *link = slot->next;
    resource_group_destroy(slot->group);
    free(slot);
}

struct slot_entry *slot_table_find(const struct keeper *keeper, uint32_t id)
{
    struct slot_entry *slot = keeper->slots;
    while (slot && slot->id != id)
        slot = slot->next;
    return slot;
}

bool slot_table_is_idle(const struct keeper *keeper)
{
    for (const struct slot_entry *slot = keeper->slots; slot; slot = slot->next)
        if (slot->job && slot->has_processes)
            return false;
    return true;
}
