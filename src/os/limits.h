/* The most that a sandbox may use of each resource. */
#pragma once

#include <stdint.h>

/* 0 stands for "not stated": a limit of zero is an error when it is set, never a way to lift one. */
struct limits {
    uint64_t memory_bytes;
    uint64_t milli_cpus;
    uint64_t pids;
    uint64_t open_files;
    uint64_t cpu_time_ms;
    uint64_t timeout_ms;
    uint64_t max_output_bytes;
    uint64_t energy_uj;
    uint64_t disk_bytes;
};
