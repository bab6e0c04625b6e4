#include "os/linux/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct __user_cap_data_struct capability_words[_LINUX_CAPABILITY_U32S_3];

static long exchange(long call, capability_words words)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    return syscall(call, &header, words);
}

int become_user(uid_t uid, gid_t gid)
{
    return syscall(SYS_setgroups, 0, NULL) < 0 || syscall(SYS_setresgid, gid, gid, gid) < 0 ||
                   syscall(SYS_setresuid, uid, uid, uid) < 0
               ? -1
               : 0;
}

int keep_right_to_change_user(void)
{
    capability_words words = { 0 };
    if (exchange(SYS_capget, words) < 0)
        return -1;
    words[0].inheritable = CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID);
    if (exchange(SYS_capset, words) < 0 || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SETUID, 0, 0) < 0)
        return -1;
    return prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SETGID, 0, 0);
}

int empty_bounding_set(void)
{
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    return errno == EINVAL && capability > 0 ? 0 : -1;
}

int drop_capabilities(void)
{
    capability_words none = { 0 };
    return (int)exchange(SYS_capset, none);
}

int keep_only_capabilities(uint64_t kept)
{
    capability_words words = { 0 };
    if (exchange(SYS_capget, words) < 0)
        return -1;
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++, kept >>= 32) {
        words[i].permitted &= (uint32_t)kept;
        words[i].effective &= (uint32_t)kept;
        words[i].inheritable &= (uint32_t)kept;
    }
    return (int)exchange(SYS_capset, words);
}

bool has_capabilities(void)
{
    capability_words words = { 0 };
    return exchange(SYS_capget, words) < 0 || words[0].permitted || words[1].permitted;
}

bool has_capability(int capability)
{
    capability_words words = { 0 };
    return exchange(SYS_capget, words) == 0 && (words[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}
