/* For keeping a sandbox's use of memory from harming the host, where no resource group does. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* What the whole machine uses, swap included; UINT64_MAX if that cannot be told. Allocates nothing. */
uint64_t memory_pressure_used_bytes(void);
/* Makes a process, and those that it starts from now on, the kernel's first choice to kill when memory runs out. */
void memory_pressure_kill_first(pid_t pid);
