/* The limits that bind a sandbox on this host where its policy states none. */
#pragma once

#include "policy/capability.h"

/* What --best-effort-limits is about. */
#define CAN_BE_APPROXIMATED (CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS) | CAN(LIMIT_DISK))

/* They leave the host a share of its memory and of its process table. */
uint64_t default_memory_bytes(void);
uint64_t default_disk_bytes(void);
uint64_t default_pids(void);
