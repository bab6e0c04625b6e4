#include "os/linux/seccomp/notify_filter.h"

#include "base/scope.h"
#include "os/linux/seccomp/reported_calls.h"
#include "os/linux/seccomp/single_user.h"
#include "os/thread.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif
#ifndef SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV
#define SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV (1UL << 6)
#endif

/* Each machine's own ABI, and then its 32-bit one. */
enum { X86_64, I386, AARCH64, ARM, ABI_COUNT };
enum { NONE = -1, I386_SOCKETCALL = 102, SETID = S_ISUID | S_ISGID, PROBE_STACK_BYTES = 256 * 1024 };
enum { NUMBER_LIMIT = 512, MAY_CHANGE = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC };

#define ON_WATCHED_FD .bits = ~(uint32_t)(WATCHED_FD_COUNT - 1), .value = FIRST_WATCHED_FD
#define WITH_OVERFLOW_ID(index) .default_errno = EPERM, index, UINT32_MAX, OVERFLOW_ID
/* An ACL is made of 32-bit words. That lets `ls -l` by, which asks for the size alone, and for a label in 255 bytes. */
#define WITH_SIZE_OF_ACL .argument = 3, UINT32_MAX, .never_with = sizeof(uint32_t) - 1

static const uint32_t abi_tokens[ABI_COUNT] = { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64,
                                                AUDIT_ARCH_ARM };
static const uint32_t seccomp_numbers[ABI_COUNT] = { 317, 354, 277, 383 };

static const struct call {
    int numbers[ABI_COUNT];
    uint8_t socketcall, packed_count; /* its number within i386's socketcall, or 0, and its arguments there */
    uint8_t default_errno;            /* where it is not shown; 0 lets it run */
    uint8_t argument;
    uint32_t bits;       /* if not 0, the call is stopped only when that argument has one of them */
    uint32_t value;      /* if not 0, only when those bits of it are this */
    uint32_t never_with; /* bits of the same argument */
    uint32_t never_as;   /* a value of it */
} table[NOTIFIED_CALL_COUNT] = {
    [CALL_BIND] = { { 49, 361, 200, 282 }, SYS_BIND, 3 },
    [CALL_LISTEN] = { { 50, 363, 201, 284 }, SYS_LISTEN, 2 },
    [CALL_CONNECT] = { { 42, 362, 203, 283 }, SYS_CONNECT, 3 },
    [CALL_RENAME] = { { 82, 38, NONE, 38 } },
    [CALL_RENAMEAT] = { { 264, 302, 38, 329 } },
    [CALL_RENAMEAT2] = { { 316, 353, 276, 382 } },
    [CALL_SPLICE] = { { 275, 313, 76, 340 }, .default_errno = EINVAL },
    [CALL_OPENAT2] = { { 437, 437, 437, 437 }, .default_errno = ENOSYS },
    [CALL_MOUNT] = { { 165, 21, 40, 21 }, .default_errno = EPERM },
    [CALL_FSOPEN] = { { 430, 430, 430, 430 }, .default_errno = EPERM },
    [CALL_UMOUNT] = { { 166, 52, 39, 52 }, .default_errno = EPERM },
    [CALL_PIVOT_ROOT] = { { 155, 217, 41, 218 }, .default_errno = EPERM },
    [CALL_CHROOT] = { { 161, 61, 51, 61 }, .default_errno = EPERM },
    [CALL_SETNS] = { { 308, 346, 268, 375 }, .default_errno = EPERM },
    [CALL_SETHOSTNAME] = { { 170, 74, 161, 74 }, .default_errno = EPERM },
    [CALL_CLOCK_SETTIME] = { { 227, 264, 112, 262 }, .default_errno = EPERM },
    [CALL_KILL] = { { 62, 37, 129, 37 }, .argument = 1, UINT32_MAX },
    [CALL_CLONE] = { { 56, 120, 220, 120 }, .default_errno = EPERM, 0, NEW_NAMESPACES },
    [CALL_UNSHARE] = { { 272, 310, 97, 337 }, .default_errno = EPERM, 0, NEW_NAMESPACES },
    [CALL_CHMOD] = { { 90, 15, NONE, 15 }, .default_errno = EPERM, 1, SETID },
    [CALL_FCHMOD] = { { 91, 94, 52, 94 }, .default_errno = EPERM, 1, SETID },
    [CALL_FCHMODAT] = { { 268, 306, 53, 333 }, .default_errno = EPERM, 2, SETID },
    [CALL_FCHMODAT2] = { { 452, 452, 452, 452 }, .default_errno = EPERM, 2, SETID },
    [CALL_SCHED_SETAFFINITY] = { { 203, 241, 122, 241 }, .default_errno = EPERM, 0, UINT32_MAX },
    [CALL_SCHED_SETATTR] = { { 314, 351, 274, 380 }, .default_errno = EPERM, 0, UINT32_MAX },
    [CALL_SCHED_SETPARAM] = { { 142, 154, 118, 154 }, .default_errno = EPERM, 0, UINT32_MAX },
    [CALL_SCHED_SETSCHEDULER] = { { 144, 156, 119, 156 }, .default_errno = EPERM, 0, UINT32_MAX },
    [CALL_PRLIMIT] = { { 302, 340, 261, 369 }, .default_errno = EPERM, 0, UINT32_MAX },
    [CALL_SETPRIORITY] = { { 141, 97, 140, 97 }, .default_errno = EPERM, 1, UINT32_MAX },
    [CALL_IOPRIO_SET] = { { 251, 289, 30, 314 }, .default_errno = EPERM, 1, UINT32_MAX },
    [CALL_SOCKET] = { { NONE, NONE, NONE, NONE }, SYS_SOCKET, 3, .default_errno = ENOSYS },
    [CALL_SOCKETPAIR] = { { NONE, NONE, NONE, NONE }, SYS_SOCKETPAIR, 4, .default_errno = ENOSYS },
    [CALL_OPEN] = { { 2, 5, NONE, 5 }, .argument = 1, MAY_CHANGE },
    [CALL_OPENAT] = { { 257, 295, 56, 322 }, .argument = 2, MAY_CHANGE },
    [CALL_CREAT] = { { 85, 8, NONE, 8 } },
    [CALL_MKDIR] = { { 83, 39, NONE, 39 } },
    [CALL_MKDIRAT] = { { 258, 296, 34, 323 } },
    [CALL_MKNOD] = { { 133, 14, NONE, 14 } },
    [CALL_MKNODAT] = { { 259, 297, 33, 324 } },
    [CALL_SYMLINK] = { { 88, 83, NONE, 83 } },
    [CALL_SYMLINKAT] = { { 266, 304, 36, 331 } },
    [CALL_LINK] = { { 86, 9, NONE, 9 } },
    [CALL_LINKAT] = { { 265, 303, 37, 330 } },
    [CALL_UNLINK] = { { 87, 10, NONE, 10 } },
    [CALL_UNLINKAT] = { { 263, 301, 35, 328 } },
    [CALL_RMDIR] = { { 84, 40, NONE, 40 } },
    [CALL_TRUNCATE] = { { 76, 92, 45, 92 } },
    [CALL_TRUNCATE64] = { { NONE, 193, NONE, 193 } },
    [CALL_CHOWN] = { { 92, 182, NONE, 182 }, WITH_OVERFLOW_ID(2) },
    [CALL_LCHOWN] = { { 94, 16, NONE, 16 }, WITH_OVERFLOW_ID(2) },
    [CALL_FCHOWN] = { { 93, 95, 55, 95 }, WITH_OVERFLOW_ID(2) },
    [CALL_CHOWN32] = { { NONE, 212, NONE, 212 } },
    [CALL_LCHOWN32] = { { NONE, 198, NONE, 198 } },
    [CALL_FCHOWN32] = { { NONE, 207, NONE, 207 } },
    [CALL_FCHOWNAT] = { { 260, 298, 54, 325 }, WITH_OVERFLOW_ID(3) },
    [CALL_UTIME] = { { 132, 30, NONE, NONE } },
    [CALL_UTIMES] = { { 235, 271, NONE, 269 } },
    [CALL_FUTIMESAT] = { { 261, 299, NONE, 326 } },
    [CALL_UTIMENSAT] = { { 280, 320, 88, 348 } },
    [CALL_UTIMENSAT64] = { { NONE, 412, NONE, 412 } },
    [CALL_SETXATTR] = { { 188, 226, 5, 226 } },
    [CALL_LSETXATTR] = { { 189, 227, 6, 227 } },
    [CALL_FSETXATTR] = { { 190, 228, 7, 228 } },
    [CALL_SETXATTRAT] = { { 463, 463, 463, 463 }, .default_errno = ENOSYS },
    [CALL_REMOVEXATTR] = { { 197, 235, 14, 235 } },
    [CALL_LREMOVEXATTR] = { { 198, 236, 15, 236 } },
    [CALL_FREMOVEXATTR] = { { 199, 237, 16, 237 } },
    [CALL_REMOVEXATTRAT] = { { 466, 466, 466, 466 }, .default_errno = ENOSYS },
    [CALL_CLOSE] = { { 3, 6, 57, 6 }, ON_WATCHED_FD },
    [CALL_FSTAT] = { { 5, NONE, 80, NONE }, ON_WATCHED_FD },
    [CALL_NEWFSTATAT] = { { 262, NONE, 79, NONE }, ON_WATCHED_FD },
    [CALL_EXECVE] = { { 59, 11, 221, 11 } },
    [CALL_STAT] = { { 4, NONE, NONE, NONE } },
    [CALL_LSTAT] = { { 6, NONE, NONE, NONE } },
    [CALL_STATX] = { { 332, 383, 291, 397 } },
    [CALL_ACCESS] = { { 21, 33, NONE, 33 } },
    [CALL_FACCESSAT] = { { 269, 307, 48, 334 } },
    [CALL_FACCESSAT2] = { { 439, 439, 439, 439 } },
    [CALL_READLINK] = { { 89, 85, NONE, 85 } },
    [CALL_READLINKAT] = { { 267, 305, 78, 332 } },
    [CALL_CHDIR] = { { 80, 12, 49, 12 } },
    [CALL_PRCTL] = { { 157, 172, 167, 172 }, .bits = UINT32_MAX, .value = PR_SET_DUMPABLE },
    [CALL_GETXATTR] = { { 191, 229, 8, 229 }, WITH_SIZE_OF_ACL },
    [CALL_LGETXATTR] = { { 192, 230, 9, 230 }, WITH_SIZE_OF_ACL },
    [CALL_FGETXATTR] = { { 193, 231, 10, 231 }, WITH_SIZE_OF_ACL },
    [CALL_GETXATTRAT] = { { 464, 464, 464, 464 }, .default_errno = ENOSYS },
    [CALL_LANDLOCK_RESTRICT_SELF] = { { 446, 446, 446, 446 }, .argument = 2, .never_as = COMMAND_LAYER_TAG },
    [CALL_SETRLIMIT] = { { 160, 75, 164, 75 }, .bits = UINT32_MAX, .value = RLIMIT_LOCKS },
};

static label when_any_bit(struct assembly *code, unsigned index, uint32_t bits, label yes, label no)
{
    return emit_load(code, lower_half(index), emit_branch(code, BPF_JSET, bits, yes, no));
}

static label write_verdict(struct assembly *code, const struct call *call, enum notify_level level, label allowed)
{
    if (level < LEVEL_SHOWN && !call->default_errno)
        return allowed;
    label stop =
        emit_return(code, level >= LEVEL_SHOWN ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | call->default_errno);
    if (call->never_as)
        return emit_load(code, lower_half(call->argument), emit_branch(code, BPF_JEQ, call->never_as, allowed, stop));
    if (!call->bits || level == LEVEL_ALWAYS_SHOWN)
        return stop;
    if (call->never_with)
        stop = emit_branch(code, BPF_JSET, call->never_with, allowed, stop);
    if (!call->value)
        return when_any_bit(code, call->argument, call->bits, stop, allowed);
    return emit_load(code, lower_half(call->argument),
                     emit_mask(code, call->bits, emit_branch(code, BPF_JEQ, call->value, stop, allowed)));
}

/* `verdicts` is 0 for a call that is not shown. */
static label write_socketcall(struct assembly *code, const label *verdicts, label allowed)
{
    label next = allowed;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (verdicts[i] && table[i].socketcall)
            next = emit_branch(code, BPF_JEQ, table[i].socketcall, verdicts[i], next);
    return emit_load(code, lower_half(0), next);
}

void notify_filter_write(struct notify_program *program, enum machine machine, const struct notify_levels *levels)
{
    struct assembly code = { 0 };
    label verdicts[COUNT_OF(table)] = { 0 };
    label allowed = emit_return(&code, SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (levels->of[i])
            verdicts[i] = write_verdict(&code, &table[i], levels->of[i], allowed);
    if (verdicts[CALL_SETRLIMIT])
        verdicts[CALL_PRLIMIT] =
            write_verdict(&code, &(struct call){ .argument = 1, UINT32_MAX, RLIMIT_LOCKS }, levels->of[CALL_SETRLIMIT],
                          verdicts[CALL_PRLIMIT] ? verdicts[CALL_PRLIMIT] : allowed);
    /* The kernel refuses a second listener only while the first is open. Once the guest had died, a newer one would
     * get these calls, and could let them run. */
    label busy = emit_return(&code, SECCOMP_RET_ERRNO | EBUSY);
    label no_listener = when_any_bit(&code, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, busy, allowed);

    label next_abi = allowed;
    for (unsigned abi = 2 * machine + 2; abi-- > 2 * machine;) {
        label by_call[NUMBER_LIMIT];
        for (size_t number = 0; number < NUMBER_LIMIT; number++)
            by_call[number] = allowed;
        by_call[seccomp_numbers[abi]] = no_listener;
        if (abi == I386)
            by_call[I386_SOCKETCALL] = write_socketcall(&code, verdicts, allowed);
        for (size_t i = 0; i < COUNT_OF(table); i++)
            if (verdicts[i] && table[i].numbers[abi] != NONE)
                by_call[table[i].numbers[abi]] = verdicts[i];
        label by_number =
            emit_load(&code, offsetof(struct seccomp_data, nr), emit_switch(&code, by_call, NUMBER_LIMIT));
        next_abi = emit_branch(&code, BPF_JEQ, abi_tokens[abi], by_number, next_abi);
    }
    emit_load(&code, offsetof(struct seccomp_data, arch), next_abi);

    program->length = assembly_finish(&code, program->code);
}

static int load(const struct notify_program *program, unsigned long flags)
{
    const struct sock_fprog filter = { program->length, (struct sock_filter *)program->code };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

/* From Linux 7.4, a signal that comes before the guest has received a call restarts it, and so never shows as EINTR. */
int notify_filter_listen(const struct notify_program *program, bool killable)
{
    unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | (killable ? SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0);
    int listener = load(program, flags | SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV);
    return listener < 0 && errno == EINVAL ? load(program, flags) : listener;
}

int notify_filter_load_defaults(const struct notify_levels *levels)
{
    struct notify_program program;
    struct notify_levels defaults;
    bool refuses_any = false;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        defaults.of[i] = levels->of[i] ? LEVEL_DEFAULT_ANSWER : LEVEL_RUNS;
        refuses_any |= levels->of[i] && table[i].default_errno;
    }
    if (!refuses_any)
        return 0; /* which a kernel without seccomp can do too */
    notify_filter_write(&program, THIS_MACHINE, &defaults);
    return load(&program, 0);
}

static void *try_listener(void *worked)
{
    const struct notify_program allow_all = { { BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) }, 1 };
    AUTO_CLOSE int listener = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -1 : notify_filter_listen(&allow_all, true);
    *(bool *)worked = listener >= 0;
    return NULL;
}

/* Only trying shows a listener further out. The filter ends with the thread that loaded it. */
bool notify_filter_available(void)
{
    pthread_t thread;
    bool worked = false;
    /* With no filter there is no listener either, and the kernel checks the flags before it looks for the program. */
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 0)
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                       SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, NULL) < 0 &&
               errno == EFAULT;
    if (thread_start(&thread, PROBE_STACK_BYTES, try_listener, &worked, NULL) == 0)
        pthread_join(thread, NULL);
    return worked;
}

int notify_filter_identify(const struct seccomp_data *data, unsigned *packed_count)
{
    size_t abi = 0;
    while (abi < ABI_COUNT && abi_tokens[abi] != data->arch)
        abi++;
    bool packed = abi == I386 && data->nr == I386_SOCKETCALL;
    for (size_t i = 0; abi < ABI_COUNT && i < COUNT_OF(table); i++) {
        *packed_count = packed ? table[i].packed_count : 0;
        if (packed ? table[i].socketcall == (uint32_t)data->args[0] : table[i].numbers[abi] == data->nr)
            return (int)i;
    }
    return -1;
}
