/* The limits that bind a sandbox on this host where its policy states none. */
#pragma once

#include "os/system.h" /* TEMPORARY */
#include "policy/capability.h"
#include "protocol/limit_watch.h" /* TEMPORARY */

/* What --best-effort-limits is about. */
#define CAN_BE_APPROXIMATED (CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS) | CAN(LIMIT_DISK))

/* They leave the host a share of its memory and of its process table. */
uint64_t default_memory_bytes(void);
uint64_t default_disk_bytes(void);
uint64_t default_pids(void);

#define host_task_count system_task_count /* TEMPORARY */

/* The oom_score_adj of every process in a sandbox. */
#define FIRST_TO_BE_KILLED "1000"
