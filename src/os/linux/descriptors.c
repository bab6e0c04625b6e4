#include "os/descriptors.h"

#include "base/scope.h"

#include "base/text.h"
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void close_between(unsigned first, unsigned last)
{
    struct rlimit limit;
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    for (unsigned fd = first; fd <= last && fd < limit.rlim_cur; fd++)
        close((int)fd);
}

void close_all_but(const int *kept, size_t count)
{
    for (int first = 3;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= first && kept[i] < next)
                next = kept[i];
        close_between((unsigned)first, (unsigned)next - 1);
        if (next == INT_MAX)
            return;
        first = next + 1;
    }
}

int open_path_only(int dir, const char *path, int flags)
{
    return openat(dir, path, flags | O_PATH | O_CLOEXEC);
}

int open_without_links(int dir, const char *path)
{
    struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

bool descriptor_is_path_only(int flags)
{
    return flags & O_PATH;
}

const char *descriptor_path(int fd, char out[DESCRIPTOR_PATH_SIZE])
{
    char digits[DECIMAL_SIZE];
    stpcpy(stpcpy(out, "/proc/self/fd/"), text_decimal((unsigned)fd, digits));
    return out;
}

const char *descriptor_in_path(const char *path)
{
    return text_after(path, text_after(path, "/dev/") ? "/dev/fd/" : "/proc/self/fd/");
}

int descriptor_reopen(int fd, int flags)
{
    char path[DESCRIPTOR_PATH_SIZE];
    return open(descriptor_path(fd, path), flags | O_CLOEXEC);
}

int pty_open(int *master, int *slave)
{
    char name[32];
    AUTO_CLOSE int fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || unlockpt(fd) < 0 || (errno = ptsname_r(fd, name, sizeof(name))) != 0)
        return -1;
    if ((*slave = ioctl(fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 &&
        (*slave = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return -1;
    *master = take_fd(&fd);
    return 0;
}
