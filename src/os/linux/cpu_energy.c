#include "os/linux/rapl.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <ctype.h>
#include <fcntl.h>

/* The columns of /proc/stat's first line. Guests' time is already in the first two. */
enum { STAT_USER, STAT_NICE, STAT_SYSTEM, STAT_IDLE, STAT_IOWAIT, STAT_IRQ, STAT_SOFTIRQ, STAT_COLUMNS };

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
static bool add_zone(struct rapl *rapl, int zones, const char *zone)
{
    char name[64];
    AUTO_CLOSE int dir = openat(zones, zone, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || file_read_line(dir, "name", name, sizeof(name)) < 0)
        return false;
    if (!text_after(name, "package-"))
        return true;
    struct rapl_package package = { 0 };
    AUTO_CLOSE int range = openat(dir, "max_energy_range_uj", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int counter = openat(dir, "energy_uj", O_RDONLY | O_CLOEXEC);
    if (rapl->count == RAPL_MAX_PACKAGES || !read_number(range, &package.range_uj) ||
        !read_number(counter, &package.last_uj))
        return false;
    package.fd = take_fd(&counter);
    rapl->packages[rapl->count++] = package;
    return true;
}

bool rapl_open(struct rapl *rapl, const char *root)
{
    char path[PATH_MAX];
    *rapl = (struct rapl){ .stat_fd = -1, .last_read_us = clock_now_us() };
    AUTO_CLOSEDIR DIR *zones =
        text_print(path, sizeof(path), "%s/sys/class/powercap", root) ? listing_open(AT_FDCWD, path) : NULL;
    bool good = zones != NULL;
    /* AMD's counters go by this name too. Those of "intel-rapl-mmio" repeat them. */
    for (struct dirent *entry; good && (entry = listing_next(zones));)
        if (text_after(entry->d_name, "intel-rapl:"))
            good = add_zone(rapl, dirfd(zones), entry->d_name);
    if (good && rapl->count && text_print(path, sizeof(path), "%s/proc/stat", root))
        rapl->stat_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (rapl->stat_fd >= 0 && read_busy_us(rapl->stat_fd, &rapl->last_busy_us))
        return true;
    rapl_close(rapl);
    return false;
}

static bool advance(struct rapl_package *package, struct rapl_reading *reading)
{
    uint64_t now_uj = 0;
    if (!read_number(package->fd, &now_uj) || now_uj > package->range_uj || package->last_uj > package->range_uj ||
        reading->elapsed_us > package->range_uj / RAPL_PEAK_WATTS)
        return false;
    reading->energy_uj +=
        now_uj >= package->last_uj ? now_uj - package->last_uj : package->range_uj - package->last_uj + now_uj;
    package->last_uj = now_uj;
    return true;
}

bool rapl_read(struct rapl *rapl, struct rapl_reading *reading)
{
    uint64_t now_us = clock_now_us();
    uint64_t busy_us = 0;
    *reading = (struct rapl_reading){ .elapsed_us = now_us - rapl->last_read_us };
    for (size_t i = 0; i < rapl->count; i++)
        if (!advance(&rapl->packages[i], reading))
            return false;
    if (!read_busy_us(rapl->stat_fd, &busy_us))
        return false;
    reading->busy_us = busy_us > rapl->last_busy_us ? busy_us - rapl->last_busy_us : 0;
    rapl->last_busy_us = busy_us;
    rapl->last_read_us = now_us;
    return true;
}

void rapl_close(struct rapl *rapl)
{
    if (rapl->count)
        close_fd(&rapl->stat_fd);
    while (rapl->count)
        close_fd(&rapl->packages[--rapl->count].fd);
}
