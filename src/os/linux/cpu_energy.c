/* Reads the kernel's powercap files. */
#include "os/cpu_energy.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <ctype.h>
#include <fcntl.h>

enum { MAX_PACKAGES = 32 };
/* No package draws this much, which bounds how fast a counter can wrap around. */
enum { PACKAGE_PEAK_WATTS = 1000 };
/* The columns of /proc/stat's first line. The time of virtual machines is already in the first two. */
enum { STAT_USER, STAT_NICE, STAT_SYSTEM, STAT_IDLE, STAT_IOWAIT, STAT_IRQ, STAT_SOFTIRQ, STAT_COLUMNS };

struct package {
    int fd;
    uint64_t range_uj, last_uj;
};

struct cpu_energy {
    struct package packages[MAX_PACKAGES];
    size_t count;
    int stat_fd;
    uint64_t last_busy_us, last_read_us;
};

static bool read_text(int fd, char *text, size_t capacity)
{
    ssize_t size = pread(fd, text, capacity - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_number(int fd, uint64_t *value)
{
    char text[32];
    if (!read_text(fd, text, sizeof(text)) || !isdigit((unsigned char)text[0]))
        return false;
    *value = strtoull(text, NULL, 10);
    return true;
}

static bool read_busy_us(int fd, uint64_t *busy_us)
{
    char text[256];
    if (!read_text(fd, text, sizeof(text)) || !text_after(text, "cpu "))
        return false;
    uint64_t ticks = 0;
    char *at = text + 4;
    for (int column = 0; column < STAT_COLUMNS; column++) {
        uint64_t value = strtoull(at, &at, 10);
        ticks += column == STAT_IDLE || column == STAT_IOWAIT ? 0 : value;
    }
    *busy_us = ticks * (1000000 / (uint64_t)sysconf(_SC_CLK_TCK));
    return true;
}

/* Only packages count: "core" and "uncore" are parts of one, and "psys" is the whole machine. */
static bool add_zone(struct cpu_energy *counters, int zones, const char *zone)
{
    char name[64];
    AUTO_CLOSE int dir = openat(zones, zone, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || file_read_line(dir, "name", name, sizeof(name)) < 0)
        return false;
    if (!text_after(name, "package-"))
        return true;
    struct package package = { 0 };
    AUTO_CLOSE int range = openat(dir, "max_energy_range_uj", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int counter = openat(dir, "energy_uj", O_RDONLY | O_CLOEXEC);
    if (counters->count == MAX_PACKAGES || !read_number(range, &package.range_uj) ||
        !read_number(counter, &package.last_uj))
        return false;
    package.fd = take_fd(&counter);
    counters->packages[counters->count++] = package;
    return true;
}

struct cpu_energy *cpu_energy_open(const char *root)
{
    char path[PATH_MAX];
    struct cpu_energy *counters = malloc(sizeof(*counters));
    if (!counters)
        return NULL;
    *counters = (struct cpu_energy){ .stat_fd = -1, .last_read_us = clock_now_us() };
    AUTO_CLOSEDIR DIR *zones =
        text_print(path, sizeof(path), "%s/sys/class/powercap", root) ? listing_open(AT_FDCWD, path) : NULL;
    bool good = zones != NULL;
    /* AMD's counters go by this name too. Those of "intel-rapl-mmio" repeat them. */
    for (struct dirent *entry; good && (entry = listing_next(zones));)
        if (text_after(entry->d_name, "intel-rapl:"))
            good = add_zone(counters, dirfd(zones), entry->d_name);
    if (good && counters->count && text_print(path, sizeof(path), "%s/proc/stat", root))
        counters->stat_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (counters->stat_fd >= 0 && read_busy_us(counters->stat_fd, &counters->last_busy_us))
        return counters;
    cpu_energy_close(counters);
    return NULL;
}

static bool advance(struct package *package, struct cpu_energy_reading *reading)
{
    uint64_t now_uj = 0;
    if (!read_number(package->fd, &now_uj) || now_uj > package->range_uj || package->last_uj > package->range_uj ||
        reading->elapsed_us > package->range_uj / PACKAGE_PEAK_WATTS)
        return false;
    reading->energy_uj +=
        now_uj >= package->last_uj ? now_uj - package->last_uj : package->range_uj - package->last_uj + now_uj;
    package->last_uj = now_uj;
    return true;
}

bool cpu_energy_read(struct cpu_energy *counters, struct cpu_energy_reading *reading)
{
    uint64_t now_us = clock_now_us();
    uint64_t busy_us = 0;
    *reading = (struct cpu_energy_reading){ .elapsed_us = now_us - counters->last_read_us };
    for (size_t i = 0; i < counters->count; i++)
        if (!advance(&counters->packages[i], reading))
            return false;
    if (!read_busy_us(counters->stat_fd, &busy_us))
        return false;
    reading->busy_us = busy_us > counters->last_busy_us ? busy_us - counters->last_busy_us : 0;
    counters->last_busy_us = busy_us;
    counters->last_read_us = now_us;
    return true;
}

uint64_t cpu_energy_peak_watts(const struct cpu_energy *counters)
{
    return counters->count * PACKAGE_PEAK_WATTS;
}

void cpu_energy_close(struct cpu_energy *counters)
{
    if (!counters)
        return;
    close_fd(&counters->stat_fd);
    for (size_t i = 0; i < counters->count; i++)
        close_fd(&counters->packages[i].fd);
    free(counters);
}
