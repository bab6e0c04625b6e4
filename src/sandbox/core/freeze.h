/* Holding a long-lived sandbox still, for a pause or a snapshot. Nothing inside then runs or writes, and its commands'
 * timeouts stand still. The keeper's owner must start no command or file operation while freeze_is_held.
 *
 * Each guest first holds its timers. The processes are then stopped in the first way that there is:
 *
 *   the provider's pause_ops      an engine or a virtual machine monitor, with the guests themselves
 *   the sandbox's resource group  where that can freeze; the guest stops its file workers, which may be outside it
 *   the guest                     see os/process_freezer.h */
#pragma once

#include "sandbox/core/keeper_state.h"

struct freeze_request {
    /* `failure` is NULL once all stands still. Otherwise the request has been released. */
    void (*done)(void *owner, const cordon_error *failure);
    void *owner;
    /* The rest is private. */
    struct freeze_request *next;
    bool is_answered;
};

/* The sandbox is frozen for as long as any request stands. `done` comes from the loop, never from this call. */
void freeze_acquire(struct keeper *keeper, struct freeze_request *request);
/* Also calls off one that has not been answered. Does nothing for one that does not stand. */
void freeze_release(struct keeper *keeper, struct freeze_request *request);
/* Thaws, and fails the requests that have not been answered. */
void freeze_release_all(struct keeper *keeper);

/* These two also take a service's keeper. */
bool freeze_is_held(const struct keeper *keeper);
/* A monotonic clock that stands still meanwhile. */
uint64_t freeze_clock_us(const struct keeper *keeper);

/* For GUEST_FROZEN and GUEST_NOT_FROZEN. */
void freeze_note_answer(struct keeper *keeper, struct message *message);
