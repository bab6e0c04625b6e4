#include "os/linux/cgroup/controls.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/cgroup/subtree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysinfo.h>

enum { MAX_PIDS = 4 << 20, PERIOD_US = 100000, MIN_QUOTA_US = 1000 };

static const char *swap_file(bool unified)
{
    return unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
}

static const char *memory_file(bool unified)
{
    return unified ? "memory.max" : "memory.limit_in_bytes";
}

static bool host_has_swap(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) < 0 || machine.totalswap > 0;
}

bool controls_cover_swap(int dir, bool unified)
{
    return faccessat(dir, swap_file(unified), F_OK, 0) == 0 || !host_has_swap();
}

/* v1 limits memory and swap together, and v2 swap by itself. */
static int limit_memory(const struct branch *branch, uint64_t bytes)
{
    if (subtree_write_number(branch->dir, memory_file(branch->unified), bytes) < 0)
        return -1;
    if (subtree_write_number(branch->dir, swap_file(branch->unified), branch->unified ? 0 : bytes) < 0 &&
        errno != ENOENT)
        return -1;
    /* v1 inherits "never kill", under which a command at its limit would hang instead. */
    if (!branch->unified && subtree_read_number(branch->dir, "memory.oom_control", "oom_kill_disable") == 1)
        return file_write_text(branch->dir, "memory.oom_control", "0");
    return 0;
}

static int limit_cpus(const struct branch *branch, uint64_t milli_cpus)
{
    uint64_t quota_us = milli_cpus * PERIOD_US / 1000;
    char both[48];
    if (branch->unified)
        return text_print(both, sizeof(both), "%" PRIu64 " %d", quota_us, PERIOD_US)
                   ? file_write_text(branch->dir, "cpu.max", both)
                   : -1;
    if (subtree_write_number(branch->dir, "cpu.cfs_period_us", PERIOD_US) < 0)
        return -1;
    if (subtree_write_number(branch->dir, "cpu.cfs_quota_us", quota_us) == 0)
        return 0;
    /* v1 refuses a share above an ancestor's, and then that tighter one holds. */
    return errno == EINVAL && quota_us >= MIN_QUOTA_US ? 0 : -1;
}

int controls_apply(const struct branch *branch, const struct limits *limits, cordon_error *error)
{
    if ((branch->features & RESOURCE_MEMORY) && limits->memory_bytes && limit_memory(branch, limits->memory_bytes) < 0)
        return fail_errno(error, "limit the memory of cgroup '%s'", branch->path);
    if ((branch->features & RESOURCE_CPUS) && limits->milli_cpus && limit_cpus(branch, limits->milli_cpus) < 0)
        return fail_errno(error, "limit the CPUs of cgroup '%s'", branch->path);
    if ((branch->features & RESOURCE_PIDS) && limits->pids &&
        subtree_write_number(branch->dir, "pids.max", limits->pids < MAX_PIDS ? limits->pids : MAX_PIDS) < 0)
        return fail_errno(error, "limit the processes of cgroup '%s'", branch->path);
    return 0;
}

/* No limit is shown as "max", as -1 or as a number near the largest. */
static uint64_t read_limit(int dir, const char *file)
{
    int64_t value = subtree_read_number(dir, file, NULL);
    return value < 0 || value > INT64_MAX / 2 ? 0 : (uint64_t)value;
}

static uint64_t read_memory_limit(const struct branch *branch)
{
    uint64_t bytes = read_limit(branch->dir, memory_file(branch->unified));
    if (!bytes || !host_has_swap())
        return bytes;
    if (!branch->unified)
        return read_limit(branch->dir, swap_file(false));
    int64_t swap_bytes = subtree_read_number(branch->dir, swap_file(true), NULL);
    return swap_bytes < 0 ? 0 : bytes + (uint64_t)swap_bytes;
}

static uint64_t read_cpu_limit(const struct branch *branch)
{
    uint64_t quota_us = read_limit(branch->dir, branch->unified ? "cpu.max" : "cpu.cfs_quota_us");
    uint64_t period_us = 0;
    char both[48];
    if (!branch->unified)
        period_us = read_limit(branch->dir, "cpu.cfs_period_us");
    else if (file_read_line(branch->dir, "cpu.max", both, sizeof(both)) == 0)
        period_us = strtoull(both + strcspn(both, " "), NULL, 10);
    return period_us ? quota_us * 1000 / period_us : 0;
}

void controls_read_limits(const struct branch *branch, struct limits *limits)
{
    if (branch->features & RESOURCE_MEMORY)
        limits->memory_bytes = read_memory_limit(branch);
    if (branch->features & RESOURCE_CPUS)
        limits->milli_cpus = read_cpu_limit(branch);
    if (branch->features & RESOURCE_PIDS)
        limits->pids = read_limit(branch->dir, "pids.max");
}

/* Depending on the kernel, an event is counted where it happened or also in the cgroups above. A cgroup with children
 * has no processes of its own, so the larger figure is right either way. */
static int64_t count_events(int dir, const char *file, const char *key, bool has_children)
{
    int64_t own = subtree_read_number(dir, file, key);
    int64_t beneath = 0;
    AUTO_CLOSEDIR DIR *listing = has_children ? listing_open(dir, ".") : NULL;
    for (const struct dirent *entry; listing && (entry = listing_next(listing));) {
        AUTO_CLOSE int child = entry->d_type == DT_DIR ? openat(dir, entry->d_name, O_PATH | O_CLOEXEC) : -1;
        int64_t count = child < 0 ? 0 : subtree_read_number(child, file, key);
        beneath += count > 0 ? count : 0;
    }
    return own < 0 || own > beneath ? own : beneath;
}

static int64_t read_cpu_us(const struct branch *branch)
{
    if (branch->unified)
        return subtree_read_number(branch->dir, "cpu.stat", "usage_usec");
    int64_t cpu_ns = subtree_read_number(branch->dir, "cpuacct.usage", NULL);
    return cpu_ns < 0 ? -1 : cpu_ns / 1000;
}

void controls_measure(const struct branch *branch, bool has_children, struct usage *usage)
{
    if (branch->features & RESOURCE_CPU_TIME)
        usage->cpu_us = read_cpu_us(branch);
    if (branch->features & RESOURCE_MEMORY) {
        usage->peak_memory_bytes =
            subtree_read_number(branch->dir, branch->unified ? "memory.peak" : "memory.max_usage_in_bytes", NULL);
        usage->oom_kills = count_events(branch->dir, branch->unified ? "memory.events" : "memory.oom_control",
                                        "oom_kill", has_children);
    }
    if (branch->features & RESOURCE_PIDS)
        usage->refused_forks = count_events(branch->dir, "pids.events", "max", has_children);
}
