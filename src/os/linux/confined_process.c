#include "os/confined_process.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>

/* P_PIDFD, which older C libraries lack. */
enum { WAIT_BY_PIDFD = 3 };

/* Sandboxes begin at different CPUs, so that they do not all crowd on the first. */
void confined_process_narrow_cpus(pid_t pid, uint64_t milli_cpus)
{
    cpu_set_t cpus;
    if (sched_getaffinity(pid, sizeof(cpus), &cpus) < 0)
        return;
    int64_t first = pid % CPU_COUNT(&cpus);
    int64_t count = CPU_COUNT(&cpus);
    for (int64_t cpu = 0, rank = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET((size_t)cpu, &cpus) && (uint64_t)((first + rank++) % count) * 1000 >= milli_cpus)
            CPU_CLR((size_t)cpu, &cpus);
    sched_setaffinity(pid, sizeof(cpus), &cpus);
}

static int open_root(pid_t pid)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/root", (int)pid);
    return open(path, O_PATH | O_CLOEXEC);
}

bool confined_process_has_file(pid_t pid, const char *path)
{
    AUTO_CLOSE int root = open_root(pid);
    AUTO_CLOSE int file = root < 0 ? -1 : open_without_links(root, path + 1);
    return file >= 0 || errno == ELOOP;
}

bool confined_process_has_full_folder(pid_t pid, const struct strings *folders)
{
    AUTO_CLOSE int root = open_root(pid);
    for (size_t i = 0; root >= 0 && i < folders->count; i++) {
        struct statfs system;
        AUTO_CLOSE int folder = open_without_links(root, folders->items[i] + 1);
        if (folder >= 0 && fstatfs(folder, &system) == 0 && (!system.f_bavail || !system.f_ffree))
            return true;
    }
    return false;
}

int confined_process_open_pty(pid_t pid, uid_t owner, gid_t group, int *master, int *slave)
{
    char path[64];
    text_print(path, sizeof(path), "/proc/%d/root/dev/pts/ptmx", (int)pid);
    AUTO_CLOSE int near = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (near < 0)
        return errno == EACCES || errno == EPERM || errno == ENOENT ? 0 : -1; /* /proc does not show the process */
    AUTO_CLOSE int far = unlockpt(near) < 0 ? -1 : ioctl(near, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (far < 0)
        return errno == ENOTTY ? 0 : -1;
    if (owner != (uid_t)-1 && fchown(far, owner, group) < 0)
        return -1;
    *master = take_fd(&near);
    *slave = take_fd(&far);
    return 1;
}

bool confined_process_wait(int handle, int *exit_code, int *signal_number)
{
    siginfo_t end = { 0 };
    while (waitid((idtype_t)WAIT_BY_PIDFD, (id_t)handle, &end, WEXITED) < 0)
        if (errno != EINTR)
            return false;
    *(end.si_code == CLD_EXITED ? exit_code : signal_number) = end.si_status;
    return true;
}
