#include "os/linux/identity.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sets {
    uint64_t effective, permitted, inheritable;
};

static int get_sets(struct sets *sets)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (syscall(SYS_capget, &header, words) < 0)
        return -1;
    *sets = (struct sets){ .permitted = (uint64_t)words[1].permitted << 32 | words[0].permitted };
    return 0;
}

static int put_sets(struct sets sets)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
    for (unsigned i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        words[i] =
            (struct __user_cap_data_struct){ (uint32_t)(sets.effective >> 32 * i), (uint32_t)(sets.permitted >> 32 * i),
                                             (uint32_t)(sets.inheritable >> 32 * i) };
    return (int)syscall(SYS_capset, &header, words);
}

int identity_use_capabilities(uint64_t capabilities)
{
    struct sets sets;
    return get_sets(&sets) < 0 ? -1 : put_sets((struct sets){ capabilities & sets.permitted, sets.permitted, 0 });
}

int identity_keep_capabilities(uint64_t capabilities)
{
    return put_sets((struct sets){ capabilities, capabilities, 0 });
}

int identity_bound_capabilities(uint64_t capabilities)
{
    for (unsigned long number = 0; number < 64; number++)
        if (!(capabilities >> number & 1) && prctl(PR_CAPBSET_DROP, number, 0, 0, 0) < 0)
            return errno == EINVAL && number > 0 ? 0 : -1;
    return 0;
}

int identity_pass_on_capabilities(uint64_t capabilities)
{
    struct sets sets;
    if (get_sets(&sets) < 0 || put_sets((struct sets){ sets.permitted, sets.permitted, capabilities }) < 0)
        return -1;
    for (unsigned long number = 0; number < 64; number++)
        if ((capabilities >> number & 1) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0)
            return -1;
    return 0;
}

int identity_become(const struct account *account)
{
    if (identity_use_capabilities(UINT64_MAX) < 0 ||
        (account->group_count && syscall(SYS_setgroups, account->group_count, account->groups) < 0) ||
        syscall(SYS_setresgid, account->gid, account->gid, account->gid) < 0 ||
        syscall(SYS_setresuid, account->uid, account->uid, account->uid) < 0)
        return -1;
    return identity_keep_capabilities(account->uid == 0 ? CAPABILITIES_OF_ROOT : 0);
}

/* These two calls report no failure, but each returns the id that held before it. */
static int set_file_id(long call, id_t id)
{
    syscall(call, id);
    return (id_t)syscall(call, id) == id ? 0 : (errno = EINVAL, -1);
}

int identity_act_as(const struct file_user *user)
{
    if (identity_use_capabilities(UINT64_MAX) < 0 ||
        (user->groups && syscall(SYS_setgroups, user->group_count, user->groups) < 0) ||
        set_file_id(SYS_setfsgid, user->gid) < 0 || set_file_id(SYS_setfsuid, user->uid) < 0)
        return -1;
    return identity_use_capabilities(user->capabilities);
}
