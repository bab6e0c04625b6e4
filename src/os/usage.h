/* What a sandbox has used. */
#pragma once

#include <stdint.h>

/* Totals for a process tree since it began; -1 for what could not be measured. */
struct usage {
    int64_t cpu_us;
    int64_t peak_memory_bytes;
    int64_t oom_kills;
    int64_t refused_forks;
};

#define USAGE_UNKNOWN ((struct usage){ -1, -1, -1, -1 })
