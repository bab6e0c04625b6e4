#include "providers/kubernetes/pod/own_cgroup.h"

#include "base/scope.h"
#include "os/file.h"
#include "providers/kubernetes/pod.h"

#include <string.h>

enum { UNKNOWN = -1, FILE_MAX_BYTES = 8192 };

/* Larger than any limit that is meant: v1 has no word for "none". */
#define UNLIMITED (INT64_C(1) << 62)

/* `key` is what stands before the number. */
static int64_t figure(int cgroups, const char *file, const char *key)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    bool read = cgroups >= 0 && file_read(cgroups, file, FILE_MAX_BYTES, &text) == 0 && text.size;
    const char *found = read ? strstr(text.data, key) : NULL;
    if (!found)
        return UNKNOWN;
    found += strlen(key);
    return *found >= '0' && *found <= '9' ? strtoll(found, NULL, 10) : UNLIMITED;
}

static int64_t either(int cgroups, const char *v2, const char *v1, const char *key)
{
    int64_t value = figure(cgroups, v2, key);
    return value == UNKNOWN ? figure(cgroups, v1, key) : value;
}

static void put_limit(struct buffer *body, int64_t value)
{
    buffer_put_u64(body, value == UNKNOWN ? POD_LIMIT_UNKNOWN : value >= UNLIMITED ? 0 : (uint64_t)value);
}

void own_cgroup_put_limits(int cgroups, struct buffer *body)
{
    int64_t quota_us = either(cgroups, "cpu.max", "cpu/cpu.cfs_quota_us", "");
    int64_t period_us = figure(cgroups, "cpu.max", " ");
    if (period_us == UNKNOWN)
        period_us = figure(cgroups, "cpu/cpu.cfs_period_us", "");
    put_limit(body, either(cgroups, "memory.max", "memory/memory.limit_in_bytes", ""));
    put_limit(body, quota_us == UNKNOWN || period_us <= 0 ? UNKNOWN
                    : quota_us >= UNLIMITED / 1000        ? UNLIMITED
                                                          : quota_us * 1000 / period_us);
    put_limit(body, either(cgroups, "pids.max", "pids/pids.max", ""));
}

struct usage own_cgroup_usage(int cgroups)
{
    int64_t cpu_ns = figure(cgroups, "cpuacct/cpuacct.usage", "");
    return (struct usage){ cpu_ns == UNKNOWN ? figure(cgroups, "cpu.stat", "usage_usec ") : cpu_ns / 1000,
                           either(cgroups, "memory.peak", "memory/memory.max_usage_in_bytes", ""),
                           either(cgroups, "memory.events", "memory/memory.oom_control", "\noom_kill "),
                           either(cgroups, "pids.events", "pids/pids.events", "max ") };
}
