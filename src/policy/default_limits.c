#include "policy/default_limits.h"

#include "policy/fields.h"

#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

/* In whole mebibytes, so that it reads well. */
static uint64_t quarters_of_memory(uint64_t count)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 4 * count / MIB * MIB;
}

uint64_t default_memory_bytes(void)
{
    return quarters_of_memory(3);
}

uint64_t default_disk_bytes(void)
{
    return quarters_of_memory(2);
}

/* On a small host the user's own allowance is below the cap, and a sandbox must not take all of it. */
uint64_t default_pids(void)
{
    struct rlimit own;
    if (getrlimit(RLIMIT_NPROC, &own) < 0 || own.rlim_cur / 2 >= DEFAULT_PROCESS_CAP)
        return DEFAULT_PROCESS_CAP;
    return own.rlim_cur / 2 + 1;
}
