/* A sandbox's use of CPU, memory and disk, as E2B reports it. */
#include "api/tenant_sandbox.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/e2b/e2b_lifecycle.h"
#include "apps/server/sandboxes/e2b.h"

static json_int_t number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* The share is of all the sandbox's CPUs, in hundredths of a percent. */
static json_t *describe(const json_t *sample, const json_t *sandbox)
{
    json_int_t cpus = number(sandbox, "cpuCount");
    json_int_t milli_cpus = number(sample, "milli_cpus");
    json_int_t share = milli_cpus < cpus * 1000 ? milli_cpus * 10 / cpus : 10000;
    return json_pack("{so sI sI sf sI sI sI sI sI}", "timestamp", json_timestamp(number(sample, "time_ms")),
                     "timestampUnix", number(sample, "time_ms") / 1000, "cpuCount", cpus, "cpuUsedPct",
                     (double)share / 100, "memUsed", number(sample, "memory_bytes"), "memTotal",
                     number(sandbox, "memoryMB") << 20, "memCache", number(sample, "cache_bytes"), "diskUsed",
                     number(sample, "disk_used_bytes"), "diskTotal", number(sample, "disk_total_bytes"));
}

int e2b_metrics(struct request *request)
{
    uint64_t start = 0;
    uint64_t end = INT64_MAX;
    if (request_query_count(request, "start", 0, INT64_MAX, &start) < 0 ||
        request_query_count(request, "end", 0, INT64_MAX, &end) < 0 || e2b_lifecycle_require_live(request) < 0)
        return request_failed(request);
    AUTO_JSON json_t *samples = request_parse(request, tenant_sandbox_samples(request->sandbox, &request->error));
    AUTO_JSON json_t *sandbox = e2b_describe(request->record);
    AUTO_JSON json_t *listed = json_array();
    if (!samples || !sandbox)
        return reply_json(request, MHD_HTTP_OK, NULL);
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        uint64_t time = (uint64_t)number(sample, "time_ms") / 1000;
        if (time >= start && time <= end && json_array_append_new(listed, describe(sample, sandbox)) < 0)
            return fail_memory(&request->error);
    }
    return reply_json(request, MHD_HTTP_OK, take_pointer(&listed));
}
