#include "os/kernel.h"

#include "base/text.h"
#include "os/file.h"
#include "os/linux/seccomp/notify_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { LANDLOCK_QUERY_VERSION = 1, YAMA_NEEDS_CAPABILITY = 2 };

const char kernel_process_folder[] = "/proc";
const char *const namespace_names[NAMESPACE_COUNT] = { "user", "mnt", "pid", "net", "ipc", "uts", "cgroup" };

bool kernel_is_at_least(long major, long minor)
{
    enum { MINORS = 1000 };
    static _Atomic long version;
    struct utsname system;
    char *rest;
    if (!version && uname(&system) == 0) {
        long first = strtol(system.release, &rest, 10);
        version = first * MINORS + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0);
    }
    return version >= major * MINORS + minor;
}

/* A version once seen is kept, so that what was promised on the strength of it is then applied or else fails. */
int kernel_landlock_abi(void)
{
    static _Atomic int seen;
    int known = seen;
    long abi = known ? known : syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_QUERY_VERSION);
    if (abi < 0)
        return 0;
    seen = (int)abi;
    return (int)abi;
}

bool kernel_has_syscall_filters(void)
{
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 && errno == EFAULT;
}

bool kernel_has_syscall_listeners(void)
{
    return notify_filter_available();
}

/* The kernel itself finds fault with these arguments. Where process_vm_readv is refused, /proc has another way. */
static bool is_inspection_filtered(void)
{
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != 0 &&
           ((syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno != EBADF) ||
            (syscall(SYS_pidfd_open, 0, 0) < 0 && errno != EINVAL) ||
            (syscall(SYS_openat2, AT_FDCWD, NULL, NULL, 0) < 0 && errno != EINVAL));
}

enum inspection_obstacle kernel_inspection_obstacle(void)
{
    char text[DECIMAL_SIZE] = { 0 };
    /* It may also be that of another PID namespace, whose numbers mean other processes. */
    if (readlink("/proc/self", text, sizeof(text) - 1) < 0 || strtol(text, NULL, 10) != getpid())
        return INSPECTION_NO_PROCESS_FOLDER;
    if (file_read_line(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof(text)) >= 0 &&
        strtol(text, NULL, 10) >= YAMA_NEEDS_CAPABILITY)
        return INSPECTION_FORBIDDEN;
    return is_inspection_filtered() ? INSPECTION_FILTERED : INSPECTION_POSSIBLE;
}

uint64_t kernel_namespace_id(size_t kind)
{
    char path[32];
    char text[64] = { 0 };
    text_print(path, sizeof(path), "/proc/self/ns/%s", namespace_names[kind]);
    const char *digits = readlink(path, text, sizeof(text) - 1) > 0 ? strchr(text, '[') : NULL;
    return digits ? strtoull(digits + 1, NULL, 10) : 0;
}
