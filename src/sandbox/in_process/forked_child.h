/* The child's side of the forked runtime. */
#pragma once

#include "os/self_confinement.h"
#include "sandbox/in_process/runtime.h"

/* All is decided before the fork. */
struct forked_child {
    const struct function_call *call;
    int control, output, printed;
    struct self_confinement confinement;
};

/* Sent on `control` before the function is called, and so before anything could forge it. A byte with the function's
 * exit code follows. */
struct forked_report {
    int landlock_abi;
    cordon_error error;
};

/* Call forked_child_free either way. */
int forked_child_prepare(struct forked_child *child, cordon_error *error);
/* Closes the three descriptors too. */
void forked_child_free(struct forked_child *child);
/* Confines itself, waits for a byte on `control` and calls the function. Every signal must be blocked. */
_Noreturn void forked_child_run(struct forked_child *child);
