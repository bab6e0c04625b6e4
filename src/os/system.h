/* The size of this machine, and how busy it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Those that this process may run on; 0 if unknown. */
unsigned system_cpu_count(void);
/* The threads of all processes; 0 if unknown. */
uint64_t system_task_count(void);

enum { SYSTEM_LOAD_PERIODS = 3 };
/* The load averages over 1, 5 and 15 minutes, cut to two decimals. */
bool system_load(double averages[SYSTEM_LOAD_PERIODS]);

/* -1 for what is unknown. */
struct system_memory {
    int64_t total_bytes, available_bytes;
};
struct system_memory system_memory(void);
