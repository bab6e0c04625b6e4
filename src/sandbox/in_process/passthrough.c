/* The function runs on the calling thread. It is measured, and nothing is enforced. */
#include "sandbox/in_process/runtime.h"

#include <time.h>

static int64_t thread_cpu_us(void)
{
    struct timespec used = { 0 };
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static int64_t cpu_us_of(void *owner)
{
    return ((struct function_call *)owner)->cpu_us;
}

static int keep_output(struct cordon_output *output, const void *bytes, size_t size)
{
    struct function_call *call = output->owner;
    buffer_add(&call->output[0], bytes, size);
    if (call->output[0].failed)
        return -CORDON_ERROR_SYSTEM;
    observer_add_bytes(call->observer, OBSERVED_STDOUT, bytes, size);
    return 0;
}

static int call_here(struct function_call *call, cordon_error *error)
{
    struct observer_request request = { .energy = call->energy, .hashes = true, .cpu_us = cpu_us_of, .owner = call };
    request.energy.budget_uj = 0;
    call->observer = observer_open(&request, error);
    if (!call->observer)
        return -CORDON_ERROR_SYSTEM;
    for (int area = 0; area < AREA_COUNT; area++) {
        call->enforcement[area].status = "disabled";
        call->enforcement[area].detail = "nothing was enforced: the function ran on the caller's own thread";
    }
    struct cordon_output output = { .write = keep_output, .owner = call };
    int64_t before_us = thread_cpu_us();
    call->exit_code = call->function(call->argument, &output) & 0xff;
    call->cpu_us = thread_cpu_us() - before_us;
    call->outcome = "exited";
    call->out_of_memory = observer_report(call->observer, call->fields) < 0;
    observer_close(call->observer);
    return 0;
}

const struct runtime runtime_passthrough = {
    .name = "passthrough", .tier = TIER_NONE, .memory = "shared", .call = call_here
};
