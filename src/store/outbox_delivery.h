/* Who empties the outbox. Each role is a lock on one byte of hub.lock in the state folder, so it ends with its holder.
 *
 * No message is left behind, because a writer looks for a sender after its commit, and a courier looks for messages
 * after it has given up its roles. */
#pragma once

#include "store/store.h"

enum courier_role {
    COURIER_SENDER,  /* posts; there is one, which keeps the order */
    COURIER_RETRIER, /* stays after a failure, and tries again */
};

/* Returns a descriptor for the functions below. */
int courier_open_roles(const struct store *store, cordon_error *error);
/* 1 once it has the role, or 0 if another has and `wait` is false. */
int courier_take(int roles, enum courier_role role, bool wait, cordon_error *error);
void courier_give_up(int roles, enum courier_role role);

/* Starts a courier if messages wait and none will see to them. It does not wait for it; after a failure, the next to
 * close the store tries again. */
void courier_summon(struct store *store);
