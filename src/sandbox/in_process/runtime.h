/* The ways to run a C function under grants. */
#pragma once

#include "base/buffer.h"
#include "policy/capability.h"
#include "policy/policy.h"
#include "sandbox/metering/observer.h"

struct cordon_output {
    int (*write)(struct cordon_output *output, const void *bytes, size_t size);
    void *owner;
};

/* The caller fills in the first group, and the runtime the rest. */
struct function_call {
    cordon_function *function;
    void *argument;
    struct energy_request energy;
    uint64_t timeout_ms, max_output_bytes; /* 0 where none was stated */
    json_t *fields;                        /* the observer reports here */

    struct observer *observer; /* during the call */
    bool out_of_memory;        /* memory ran out while the call was being recorded */
    struct buffer output[2];   /* what the function gave back, and what it printed */
    const char *outcome, *limit_hit;
    int exit_code, signal_number; /* or -1 */
    int64_t cpu_us;
    struct {
        const char *status, *detail;
    } enforcement[AREA_COUNT];
};

struct runtime {
    const char *name;
    enum tier tier;
    const char *memory; /* what the function could do with the caller's */
    /* When this fails, the function was not called. `error` is not NULL. */
    int (*call)(struct function_call *call, cordon_error *error);
};

extern const struct runtime runtime_forked, runtime_passthrough;
