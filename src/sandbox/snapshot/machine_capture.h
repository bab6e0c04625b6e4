/* The part of a capture that saves a frozen sandbox's processes, for a provider that can:
 *
 *   wait until nothing is on its way to the keeper ─► its checkpoint ─► the provider's files, on a thread
 *
 * The provider is not called for anything else meanwhile, since the sandbox stays frozen. */
#pragma once

#include "sandbox/core/keeper_state.h"
#include "sandbox/core/thread_task.h"

/* What the keeper's owner adds to the checkpoint. */
struct checkpoint_part {
    bool (*is_ready)(void *owner); /* it is written all the same after a while */
    int (*write)(void *owner, int files, cordon_error *error);
    void *owner;
};

/* The owner fills in the first group, and zeroes the rest. */
struct machine_capture {
    struct keeper *keeper;
    int files;
    struct checkpoint_part part;
    void (*done)(void *owner, const cordon_error *failure);
    void *owner;

    struct timer wait;
    uint64_t began_ms, received_bytes;
    bool was_ready;
    struct thread_task saving;
};

/* `done` comes from the loop. */
void machine_capture_start(struct machine_capture *capture);
/* Before the thaw. It waits for a provider that is saving, and does nothing for one that has not started. */
void machine_capture_stop(struct machine_capture *capture);
