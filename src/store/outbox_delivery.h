/* Who empties the outbox. Each role is a lock on one byte of hub.lock in the state folder, so it ends with its holder.
 *
 * No message is left behind, because a writer looks for a sender after its commit, and a delivery looks for messages
 * after it has given up its roles. */
#pragma once

#include "store/store.h"

enum delivery_role {
    DELIVERY_SENDER,  /* posts; there is one, which keeps the order */
    DELIVERY_RETRIER, /* stays after a failure, and tries again */
};

/* Returns a descriptor for the functions below. */
int delivery_open_roles(const struct store *store, cordon_error *error);
/* 1 once it has the role, or 0 if another has and `wait` is false. */
int delivery_take(int roles, enum delivery_role role, bool wait, cordon_error *error);
void delivery_give_up(int roles, enum delivery_role role);

/* Starts a delivery if messages wait and none will see to them. It does not wait for it; after a failure, the next to
 * close the store tries again. */
void delivery_start(struct store *store);
