#include "providers/common/usage_report.h"

void usage_report_put(struct buffer *body, struct usage usage)
{
    buffer_put_u64(body, (uint64_t)usage.cpu_us);
    buffer_put_u64(body, (uint64_t)usage.peak_memory_bytes);
    buffer_put_u64(body, (uint64_t)usage.oom_kills);
    buffer_put_u64(body, (uint64_t)usage.refused_forks);
}

struct usage usage_report_get(struct cursor *body)
{
    struct usage usage;
    usage.cpu_us = (int64_t)cursor_u64(body);
    usage.peak_memory_bytes = (int64_t)cursor_u64(body);
    usage.oom_kills = (int64_t)cursor_u64(body);
    usage.refused_forks = (int64_t)cursor_u64(body);
    return usage;
}

static void keep_higher(int64_t *kept, int64_t fresh)
{
    if (fresh > *kept)
        *kept = fresh;
}

void usage_report_merge(struct usage *kept, struct usage fresh)
{
    keep_higher(&kept->cpu_us, fresh.cpu_us);
    keep_higher(&kept->peak_memory_bytes, fresh.peak_memory_bytes);
    keep_higher(&kept->oom_kills, fresh.oom_kills);
    keep_higher(&kept->refused_forks, fresh.refused_forks);
}

void usage_report_add_oom_kill(struct usage *usage)
{
    usage->oom_kills = usage->oom_kills < 0 ? 1 : usage->oom_kills + 1;
}
