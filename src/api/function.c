/* In-process isolation: grants, and a function's result and receipt, whichever runtime calls it. */
#include "base/scope.h"
#include "base/text.h"
#include "client/outcome.h"
#include "client/receipt.h"
#include "os/clock.h"
#include "policy/config.h"
#include "policy/isolation.h"
#include "policy/policy.h"
#include "sandbox/in_process/runtime.h"

#include <string.h>

/* A policy that states the runtime's tier, and otherwise only what every runtime understands. */
struct cordon_grants {
    const struct runtime *runtime;
    cordon_policy *policy;
};

static const struct runtime *find_runtime(const char *name)
{
    static const struct runtime *const runtimes[] = { &runtime_forked, &runtime_passthrough };
    for (size_t i = 0; name && i < COUNT_OF(runtimes); i++)
        if (strcasecmp(name, runtimes[i]->name) == 0)
            return runtimes[i];
    return NULL;
}

cordon_grants *cordon_grants_new(const char *runtime, cordon_error *error)
{
    const struct runtime *found = find_runtime(runtime);
    if (!found) {
        error_set(error, CORDON_ERROR_INVALID, "'%s' is not a runtime: give forked or passthrough",
                  runtime ? runtime : "");
        return NULL;
    }
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy || cordon_policy_set(policy, "tier", tier_name(found->tier), error) < 0 ||
        (found->tier == TIER_NONE && cordon_policy_set(policy, "mode", mode_name(MODE_DISABLED), error) < 0))
        return NULL;
    cordon_grants *grants = malloc(sizeof(*grants));
    if (grants)
        *grants = (cordon_grants){ found, take_pointer(&policy) };
    else
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return grants;
}

void cordon_grants_free(cordon_grants *grants)
{
    if (grants)
        cordon_policy_free(grants->policy);
    free(grants);
}

static void grants_release(cordon_grants **grants)
{
    cordon_grants_free(*grants);
}

int cordon_grants_set(cordon_grants *grants, const char *name, const char *value, cordon_error *error)
{
    static const char *const names[] = { "device", "energy", "timeout", "max_output", "receipt" };
    for (size_t i = 0; grants && i < COUNT_OF(names); i++)
        if (text_equal(name, names[i]))
            return cordon_policy_set(grants->policy, name, value, error);
    return fail(error, CORDON_ERROR_INVALID,
                "'%s' cannot be granted to a function: give device, energy, timeout, max_output or receipt",
                name ? name : "");
}

int cordon_output_write(cordon_output *output, const void *bytes, size_t size)
{
    return output && (bytes || size == 0) ? output->write(output, bytes, size) : -CORDON_ERROR_INVALID;
}

/* The deployment config binds a function as it does a command. */
static int admit(const cordon_grants *grants, const struct config *config, struct isolation *isolation,
                 struct devices *devices, cordon_error *error)
{
    const struct runtime *runtime = grants->runtime;
    int status = isolation_resolve(grants->policy, config, isolation, error);
    if (status == 0 && isolation->floor > runtime->tier)
        status =
            fail(error, CORDON_ERROR_REFUSED, "the deployment config requires tier %s", tier_name(isolation->floor));
    if (status < 0) {
        error_prefix(error, "the %s runtime is tier %s", runtime->name, tier_name(runtime->tier));
        return status;
    }
    status = devices_resolve("", &grants->policy->device, devices, error);
    return status < 0 ? status : devices_check_config(&grants->policy->device, config, error);
}

static json_t *number_or_null(int64_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

static json_t *enforcement_json(const struct function_call *call)
{
    AUTO_JSON json_t *record = json_object();
    for (int area = 0; area < AREA_COUNT; area++) {
        const char *status = call->enforcement[area].status;
        json_t *entry = json_pack("{ssss}", "status", status ? status : "unverified", "detail",
                                  status ? call->enforcement[area].detail : "it was ended before it was confined");
        if (json_object_set_new(record, area_names[area], entry) < 0)
            return NULL;
    }
    return take_pointer(&record);
}

static json_t *call_json(const struct function_call *call, const struct runtime *runtime, enum mode mode,
                         uint64_t wall_ms)
{
    const char *cause =
        text_equal(call->outcome, "failed") ? "the function's exit status could not be collected" : NULL;
    AUTO_JSON json_t *fields = result_blank(OUTCOME_EXITED, cause);
    json_t *known =
        json_pack("{ss so so sI so ss ss ss ss so}", "outcome", call->outcome, "exit_code",
                  number_or_null(call->exit_code), "signal", number_or_null(call->signal_number), "wall_ms",
                  (json_int_t)wall_ms, "cpu_ms", number_or_null(call->cpu_us < 0 ? -1 : call->cpu_us / 1000), "mode",
                  mode_name(mode), "tier", tier_name(runtime->tier), "provider", runtime->name, "caller_memory",
                  runtime->memory, "enforcement", enforcement_json(call));
    if (call->limit_hit)
        json_array_append_new(json_object_get(fields, "limits_hit"), json_string(call->limit_hit));
    return json_object_update_new(fields, known) < 0 ? NULL : take_pointer(&fields);
}

static json_t *refusal_json(const cordon_error *cause)
{
    return result_blank(cause->code == CORDON_ERROR_SYSTEM ? OUTCOME_FAILED : OUTCOME_REFUSED, cause->message);
}

/* Returns the fields of the result, or NULL when out of memory. */
static json_t *run_call(const cordon_grants *grants, struct function_call *call)
{
    AUTO(config_free) struct config config = { 0 };
    AUTO(devices_free) struct devices devices = { 0 };
    AUTO_JSON json_t *observed = json_object();
    const struct limits *limits = &grants->policy->limits;
    struct isolation isolation;
    cordon_error cause = { 0 };
    if (!observed)
        return NULL;
    if (config_load(&config, &cause) < 0 || admit(grants, &config, &isolation, &devices, &cause) < 0)
        return refusal_json(&cause);
    call->energy = (struct energy_request){ "", &devices, config.cpu_milliwatts, limits->energy_uj };
    call->timeout_ms = limits->timeout_ms;
    call->max_output_bytes = limits->max_output_bytes;
    call->fields = observed;
    uint64_t start_ms = clock_now_ms();
    int status = grants->runtime->call(call, &cause);
    call->energy.devices = NULL;
    if (status < 0)
        return refusal_json(&cause);
    AUTO_JSON json_t *fields = call_json(call, grants->runtime, isolation.mode, clock_now_ms() - start_ms);
    return json_object_update(fields, observed) < 0 || call->out_of_memory ? NULL : take_pointer(&fields);
}

static json_t *grants_json(const cordon_grants *grants)
{
    AUTO_FREE char *text = cordon_policy_json(grants->policy, NULL);
    AUTO_JSON json_t *policy = text ? json_loads(text, 0, NULL) : NULL;
    return json_object_set_new(policy, "provider", json_string(grants->runtime->name)) < 0 ? NULL
                                                                                           : take_pointer(&policy);
}

static cordon_result *run_and_sign(const cordon_grants *grants, struct function_call *call,
                                   struct pending_receipt *receipt, cordon_error *error)
{
    json_t *fields = run_call(grants, call);
    if (!fields || statement_set_policy(fields, grants_json(grants)) < 0 || call->output[0].failed ||
        call->output[1].failed) {
        json_decref(fields);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    cordon_result *result = receipt_issue(receipt, result_from_fields(fields, error));
    for (size_t i = 0; result && i < COUNT_OF(result->output); i++) {
        result->output[i] = call->output[i];
        call->output[i] = (struct buffer){ 0 };
    }
    return result;
}

cordon_result *cordon_run_with(const cordon_grants *grants, const char *label, cordon_function *function,
                               void *argument, cordon_error *error)
{
    AUTO(grants_release) cordon_grants *defaults = grants ? NULL : cordon_grants_new(runtime_forked.name, error);
    AUTO(receipt_release) struct pending_receipt receipt = { 0 };
    grants = grants ? grants : defaults;
    if (!function)
        error_set(error, CORDON_ERROR_INVALID, "no function was given");
    if (!function || !grants)
        return NULL;
    const cordon_command signed_as = { .wire = { .label = (char *)label, .receipt = true }, .policy = grants->policy };
    if (receipt_prepare(&receipt, &signed_as, error) < 0)
        return NULL;
    struct function_call call = {
        .function = function, .argument = argument, .exit_code = -1, .signal_number = -1, .cpu_us = -1
    };
    cordon_result *result = run_and_sign(grants, &call, &receipt, error);
    buffer_free(&call.output[0]);
    buffer_free(&call.output[1]);
    return result;
}
