/* Tells whether a resource that Cordon made outside itself (a container, a stack, a pod) is still in use.
 * It carries two labels: whose state folder it belongs to, and the name of a lease there. A lease is a lock on
 * one byte of that folder, so it leaves no file, and the kernel drops it however its holder ends. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define LABEL_OWNER "cordon.owner"
#define LABEL_LEASE "cordon.lease"

enum { LEASE_OWNER_SIZE = 16 + 1 };

/* Hexadecimal digits that stand for this state folder on this machine. A copy of the folder has others. */
int lease_owner(int state, char owner[LEASE_OWNER_SIZE], cordon_error *error);

/* Take it before making the resource, and close the descriptor that is returned only after removing it. `name` is
 * random and never used again, such as the resource's own. `owner` gets the value for LABEL_OWNER. */
int lease_take(const char *name, char owner[LEASE_OWNER_SIZE], cordon_error *error);

/* In doubt it is held, so that nothing alive is reclaimed. */
bool lease_is_held(int state, const char *name);

/* A one-shot run for another machine has no record, so it holds a lease by which it is counted. Returns the descriptor
 * to close at its end. `name` is as for lease_take. */
int lease_take_for_run(const char *name, cordon_error *error);
uint64_t lease_count_runs(int state);
