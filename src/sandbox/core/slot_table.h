/* The keeper's record of the guest's slots. A slot that has no process left serves the next command, so that an exec
 * costs neither a fork of the guest nor a new resource group. */
#pragma once

#include "sandbox/core/keeper_state.h"

struct slot_entry {
    struct slot_entry *next;
    uint32_t id;
    struct resource_group *group; /* its own; NULL in a one-shot sandbox, or where there are none */
    struct job *job;
    bool has_processes; /* of its job's, as far as the keeper knows */
    uint32_t commands_sent;
    struct usage idle_usage; /* its group's, as read once its last command had left no process */
    bool has_idle_usage;
    bool known_to_guest;
    bool spent; /* not to be used again */
};

struct slot_entry *slot_table_acquire(struct keeper *keeper, struct job *job, cordon_error *error);
/* Adds the descriptors by which a new slot's processes join the limits. */
int slot_table_add_join_fds(struct keeper *keeper, const struct slot_entry *slot, struct message *message,
                            cordon_error *error);
/* Its job has no process left. */
void slot_table_release(struct keeper *keeper, struct slot_entry *slot);
/* The guest's process for it has gone, or the guest itself. Kills what its group still holds. */
void slot_table_remove(struct keeper *keeper, struct slot_entry *slot);
struct slot_entry *slot_table_find(const struct keeper *keeper, uint32_t id);
/* The resource group that holds the slot's commands, or NULL. */
struct resource_group *slot_table_group(const struct keeper *keeper, const struct slot_entry *slot);
/* Whether no command has a process left in the sandbox. */
bool slot_table_is_idle(const struct keeper *keeper);
