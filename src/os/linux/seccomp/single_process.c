#include "os/linux/seccomp/single_process.h"

#include "base/scope.h"
#include "os/linux/seccomp/filters.h"
#include "os/linux/seccomp/notify_filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the first argument's low half is at another offset on this machine"
#endif

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

#define NEVER(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), REFUSE
/* Decides a call by a test of its first argument. */
#define DECIDE(call, test, value, if_true, if_false)                                                                   \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4), LOAD(args), BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1),      \
        if_true, if_false

/* Written by hand and not at build time, because it holds the process's own id. */
int single_process_confine(cordon_error *error)
{
    const unsigned self = (unsigned)getpid();
    struct sock_filter filter[] = {
        LOAD(arch), /* a 32-bit call has another number */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCHITECTURE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
#ifdef SYS_fork
        NEVER(SYS_fork),
        NEVER(SYS_vfork),
#endif
        NEVER(SYS_execve),
        NEVER(SYS_execveat),
        NEVER(SYS_pidfd_send_signal),
        DECIDE(SYS_clone, BPF_JSET, CLONE_THREAD, ALLOW, REFUSE),
        DECIDE(SYS_prctl, BPF_JEQ, PR_SET_PDEATHSIG, REFUSE, ALLOW),
        DECIDE(SYS_kill, BPF_JEQ, self, ALLOW, REFUSE),
        DECIDE(SYS_tkill, BPF_JEQ, self, ALLOW, REFUSE),
        DECIDE(SYS_tgkill, BPF_JEQ, self, ALLOW, REFUSE),
        DECIDE(SYS_rt_sigqueueinfo, BPF_JEQ, self, ALLOW, REFUSE),
        DECIDE(SYS_rt_tgsigqueueinfo, BPF_JEQ, self, ALLOW, REFUSE),
        ALLOW,
    };
    struct sock_fprog program = { .len = COUNT_OF(filter), .filter = filter };
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        return fail_errno(error, "keep the function from starting processes");
    /* There is no guest to judge these. Nor is there a tunnel that a splice could stall. */
    struct notify_levels levels;
    memset(&levels, LEVEL_DEFAULT_ANSWER, sizeof(levels));
    levels.of[CALL_SPLICE] = LEVEL_RUNS;
    if (notify_filter_load_defaults(&levels) < 0)
        return fail_errno(error, "load the function's system call filter");
    return 0;
}
