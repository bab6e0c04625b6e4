#include "os/open_devices.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

/* The scan runs on the keeper's loop, so a command must not be able to make it long. */
enum { SCAN_MAX_STEPS = 4096, SCAN_MAX_PROCESSES = 1024 };

struct scan {
    const struct device_file *files;
    size_t file_count;
    bool *seen;
    unsigned steps;
    size_t count;
    pid_t pids[SCAN_MAX_PROCESSES];
};

/* The name is compared first, because stat() of any other file might wait on a dead mount. */
static void check_descriptor(struct scan *scan, int descriptors, const char *name)
{
    char target[PATH_MAX];
    struct stat status;
    ssize_t length = readlinkat(descriptors, name, target, sizeof(target) - 1);
    target[length > 0 ? length : 0] = '\0';
    for (size_t i = 0; i < scan->file_count; i++) {
        const struct device_file *file = &scan->files[i];
        if (!scan->seen[i] && text_equal(target, file->path) && fstatat(descriptors, name, &status, 0) == 0)
            scan->seen[i] = S_ISCHR(status.st_mode) && status.st_rdev == file->number;
    }
}

static bool scan_descriptors(struct scan *scan, pid_t pid)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/fd", (int)pid);
    AUTO_CLOSEDIR DIR *descriptors = listing_open(AT_FDCWD, path);
    for (struct dirent *entry; descriptors && scan->steps++ < SCAN_MAX_STEPS && (entry = listing_next(descriptors));)
        check_descriptor(scan, dirfd(descriptors), entry->d_name);
    return descriptors != NULL;
}

/* Each thread lists the children that it made. */
static bool queue_children(struct scan *scan, pid_t pid)
{
    char path[NAME_MAX + 16];
    char text[4096];
    bool listed = false;
    text_print(path, sizeof(path), "/proc/%d/task", (int)pid);
    AUTO_CLOSEDIR DIR *threads = listing_open(AT_FDCWD, path);
    for (struct dirent *entry; threads && scan->steps++ < SCAN_MAX_STEPS && (entry = listing_next(threads));) {
        text_print(path, sizeof(path), "%s/children", entry->d_name);
        if (file_read_line(dirfd(threads), path, text, sizeof(text)) < 0)
            continue;
        listed = true;
        /* A number that no space follows was cut off. */
        for (char *at = text; scan->count < SCAN_MAX_PROCESSES;) {
            long child = strtol(at, &at, 10);
            if (child <= 0 || *at != ' ')
                break;
            scan->pids[scan->count++] = (pid_t)child;
        }
    }
    return listed;
}

bool open_devices_scan(const struct device_file *files, size_t count, pid_t pid, bool descendants, bool *seen)
{
    struct scan scan = { .files = files, .file_count = count };
    scan.seen = seen;
    bool readable = scan_descriptors(&scan, pid);
    if (!descendants)
        return readable;
    if (!queue_children(&scan, pid))
        return false;
    for (size_t i = 0; i < scan.count && scan.steps < SCAN_MAX_STEPS; i++) {
        readable |= scan_descriptors(&scan, scan.pids[i]);
        queue_children(&scan, scan.pids[i]);
    }
    return readable;
}

bool open_devices_is_null(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 3);
}
