#include "providers/container/engine_limits.h"

#include "providers/common/json_lookup.h"

enum { CPU_PERIOD_US = 100000, MIN_CPU_QUOTA_US = 1000 };

json_t *engine_limits_json(struct limits limits)
{
    return json_pack("{sI sI sI}", "memory_bytes", (json_int_t)limits.memory_bytes, "milli_cpus",
                     (json_int_t)limits.milli_cpus, "pids", (json_int_t)limits.pids);
}

/* An engine says "no limit" with 0 or -1. */
static uint64_t positive(const json_t *object, const char *path)
{
    json_int_t number = json_number_at(object, path);
    return number > 0 ? (uint64_t)number : 0;
}

struct limits engine_limits_parse(const json_t *object)
{
    return (struct limits){ .memory_bytes = (uint64_t)json_number_at(object, "memory_bytes"),
                            .milli_cpus = (uint64_t)json_number_at(object, "milli_cpus"),
                            .pids = (uint64_t)json_number_at(object, "pids") };
}

struct limits engine_limits_of_container(const json_t *record)
{
    uint64_t period_us = positive(record, "HostConfig.CpuPeriod");
    return (struct limits){ .memory_bytes = positive(record, "HostConfig.Memory"),
                            .milli_cpus = period_us ? positive(record, "HostConfig.CpuQuota") * 1000 / period_us : 0,
                            .pids = positive(record, "HostConfig.PidsLimit") };
}

static void keep_if_within(uint64_t *applied, uint64_t other, uint64_t planned)
{
    if (!other || other > planned)
        *applied = 0;
}

void engine_limits_keep_if_within(struct limits *applied, struct limits other, struct limits planned)
{
    keep_if_within(&applied->memory_bytes, other.memory_bytes, planned.memory_bytes);
    keep_if_within(&applied->milli_cpus, other.milli_cpus, planned.milli_cpus);
    keep_if_within(&applied->pids, other.pids, planned.pids);
}

json_int_t engine_limits_cpu_period_us(json_int_t milli_cpus)
{
    return milli_cpus * CPU_PERIOD_US / 1000 < MIN_CPU_QUOTA_US ? 10 * CPU_PERIOD_US : CPU_PERIOD_US;
}
