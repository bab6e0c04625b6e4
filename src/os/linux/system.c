#include "os/system.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/linux/proc.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/sysinfo.h>

enum { MEMINFO_MAX_BYTES = 64 << 10 };

unsigned system_cpu_count(void)
{
    cpu_set_t usable;
    int count = sched_getaffinity(0, sizeof(usable), &usable) == 0 ? CPU_COUNT(&usable) : get_nprocs();
    return count > 0 ? (unsigned)count : 0;
}

uint64_t system_task_count(void)
{
    char load[128];
    const char *slash = file_read_line(AT_FDCWD, "/proc/loadavg", load, sizeof(load)) < 0 ? NULL : strchr(load, '/');
    return slash ? strtoull(slash + 1, NULL, 10) : 0;
}

bool system_load(double averages[SYSTEM_LOAD_PERIODS])
{
    struct sysinfo system;
    if (sysinfo(&system) < 0)
        return false;
    for (size_t i = 0; i < SYSTEM_LOAD_PERIODS; i++)
        averages[i] = (double)(system.loads[i] * 100 >> SI_LOAD_SHIFT) / 100;
    return true;
}

static int64_t memory_figure(const struct buffer *text, const char *name)
{
    return text->size && strstr(text->data, name) ? (int64_t)proc_figure(text->data, name) : -1;
}

struct system_memory system_memory(void)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    file_read(AT_FDCWD, "/proc/meminfo", MEMINFO_MAX_BYTES, &text);
    return (struct system_memory){ memory_figure(&text, "MemTotal:"), memory_figure(&text, "MemAvailable:") };
}
