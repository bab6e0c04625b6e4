/* The CPU packages' energy counters, through the kernel's powercap files. Most kernels let only root read them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RAPL_MAX_PACKAGES = 32 };

/* No package draws this much, which bounds how fast a counter can wrap around. */
enum { RAPL_PEAK_WATTS = 1000 };

struct rapl_package {
    int fd;
    uint64_t range_uj, last_uj;
};

/* Zeroed is closed. */
struct rapl {
    struct rapl_package packages[RAPL_MAX_PACKAGES];
    size_t count;
    int stat_fd;
    uint64_t last_busy_us, last_read_us;
};

/* Since the last reading, for the whole host. */
struct rapl_reading {
    uint64_t energy_uj, busy_us, elapsed_us;
};

/* False, and closed, unless every package can be read. `root` is "" but in tests. */
bool rapl_open(struct rapl *rapl, const char *root);
/* False if a counter cannot be read, or was left so long that it may have wrapped around twice. */
bool rapl_read(struct rapl *rapl, struct rapl_reading *reading);
void rapl_close(struct rapl *rapl);
