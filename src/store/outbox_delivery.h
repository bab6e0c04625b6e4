/* Which cordon-hub process empties the outbox. Each role is a lock on one byte of hub.lock in the state folder, so it
 * ends with its holder.
 *
 * No message is left behind, because a writer looks for a sender after its commit, and cordon-hub looks for messages
 * after it has unlocked its roles. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define HUB_JOB "cordon-hub"

struct store;

enum delivery_role {
    DELIVERY_SENDER,  /* posts; there is one, which keeps the order */
    DELIVERY_RETRIER, /* stays after a failure, and tries again */
};

/* Returns a descriptor of hub.lock, for the two functions below. */
int outbox_delivery_open_locks(const struct store *store, cordon_error *error);
/* 1 once it has the role, or 0 if another has and `wait` is false. */
int outbox_delivery_lock(int locks, enum delivery_role role, bool wait, cordon_error *error);
void outbox_delivery_unlock(int locks, enum delivery_role role);

/* Starts cordon-hub if messages wait and no process will send them. It does not wait for the result; after a failure,
 * the next to close the store tries again. */
void outbox_delivery_start(struct store *store);
