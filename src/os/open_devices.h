/* Which devices descriptors lead to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

struct device_file {
    const char *path;
    dev_t number;
};

/* Sets seen[i] for each of `files` that `pid` or, with `descendants`, a process beneath it has open at this moment. It
 * takes a bounded time, and so may miss some. Returns false if it could not look at all. */
bool open_devices_scan(const struct device_file *files, size_t count, pid_t pid, bool descendants, bool *seen);

/* Whether a file is the null device, under any name. */
bool open_devices_is_null(const struct stat *status);
