#include "os/kernel.h"

#include "base/text.h"
#include "os/linux/seccomp/notify_filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LANDLOCK_QUERY_VERSION = 1 };

const char kernel_process_folder[] = "/proc";
const char *const namespace_names[NAMESPACE_COUNT] = { "user", "mnt", "pid", "net", "ipc", "uts", "cgroup" };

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

uint64_t kernel_namespace_id(size_t kind)
{
    char path[32];
    char text[64] = { 0 };
    text_print(path, sizeof(path), "/proc/self/ns/%s", namespace_names[kind]);
    const char *digits = readlink(path, text, sizeof(text) - 1) > 0 ? strchr(text, '[') : NULL;
    return digits ? strtoull(digits + 1, NULL, 10) : 0;
}
