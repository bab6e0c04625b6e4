#include "os/linux/seccomp/notify_filter.h"

#include "base/scope.h"
#include "os/thread.h"

#include <linux/audit.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

/* Each machine's own ABI, and then its 32-bit one. */
enum { X86_64, I386, AARCH64, ARM, ABI_COUNT };
enum { NONE = -1, I386_SOCKETCALL = 102, SETID = S_ISUID | S_ISGID, PROBE_STACK_BYTES = 256 * 1024 };

static const uint32_t abi_tokens[ABI_COUNT] = { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64,
                                                AUDIT_ARCH_ARM };
static const uint32_t seccomp_numbers[ABI_COUNT] = { 317, 354, 277, 383 };

static const struct call {
    int numbers[ABI_COUNT];
    uint8_t socketcall, packed_count; /* its number within i386's socketcall, or 0, and its arguments there */
    uint8_t default_errno;            /* where it is not shown; 0 lets it run */
    uint8_t argument;
    uint32_t bits; /* if not 0, the call is stopped only when that argument has one of them */
} table[NOTIFIED_CALL_COUNT] = {
    [CALL_BIND] = { { 49, 361, 200, 282 }, SYS_BIND, 3 },
    [CALL_LISTEN] = { { 50, 363, 201, 284 }, SYS_LISTEN, 2 },
    [CALL_RENAME] = { { 82, 38, NONE, 38 } },
    [CALL_RENAMEAT] = { { 264, 302, 38, 329 } },
    [CALL_RENAMEAT2] = { { 316, 353, 276, 382 } },
    [CALL_SPLICE] = { { 275, 313, 76, 340 }, .default_errno = EINVAL },
    [CALL_OPENAT2] = { { 437, 437, 437, 437 }, .default_errno = ENOSYS },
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
};

uint32_t notify_filter_guarded_calls(void)
{
    uint32_t calls = 0;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        calls |= table[i].default_errno ? 1U << i : 0;
    return calls;
}

static label when_any_bit(struct assembly *code, unsigned index, uint32_t bits, label yes, label no)
{
    return emit_load(code, lower_half(index), emit_branch(code, BPF_JSET, bits, yes, no));
}

static label write_verdict(struct assembly *code, const struct call *call, bool is_shown, label allowed)
{
    if (!is_shown && !call->default_errno)
        return allowed;
    label stop = emit_return(code, is_shown ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | call->default_errno);
    return call->bits ? when_any_bit(code, call->argument, call->bits, stop, allowed) : stop;
}

/* `verdicts` is 0 for a call that is not shown. */
static label write_socketcall(struct assembly *code, const label *verdicts, label allowed, label other_call)
{
    label next = allowed;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (verdicts[i] && table[i].socketcall)
            next = emit_branch(code, BPF_JEQ, table[i].socketcall, verdicts[i], next);
    return emit_branch(code, BPF_JEQ, I386_SOCKETCALL, emit_load(code, lower_half(0), next), other_call);
}

void notify_filter_write(struct notify_program *program, enum machine machine, uint32_t calls, uint32_t shown)
{
    struct assembly code = { 0 };
    label verdicts[COUNT_OF(table)] = { 0 };
    label allowed = emit_return(&code, SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (calls >> i & 1)
            verdicts[i] = write_verdict(&code, &table[i], shown >> i & 1, allowed);
    /* The kernel refuses a second listener only while the first is open. Once the guest had died, a newer one would
     * get these calls, and could let them run. */
    label busy = emit_return(&code, SECCOMP_RET_ERRNO | EBUSY);
    label no_listener = when_any_bit(&code, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, busy, allowed);

    label next_abi = allowed;
    for (unsigned abi = 2 * machine + 2; abi-- > 2 * machine;) {
        label next = emit_branch(&code, BPF_JEQ, seccomp_numbers[abi], no_listener, allowed);
        if (abi == I386)
            next = write_socketcall(&code, verdicts, allowed, next);
        for (size_t i = 0; i < COUNT_OF(table); i++)
            if (verdicts[i] && table[i].numbers[abi] != NONE)
                next = emit_branch(&code, BPF_JEQ, (uint32_t)table[i].numbers[abi], verdicts[i], next);
        label by_number = emit_load(&code, offsetof(struct seccomp_data, nr), next);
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

int notify_filter_listen(const struct notify_program *program, bool killable)
{
    return load(program, SECCOMP_FILTER_FLAG_NEW_LISTENER | (killable ? SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0));
}

int notify_filter_load_defaults(uint32_t calls)
{
    struct notify_program program;
    notify_filter_write(&program, THIS_MACHINE, calls, 0);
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
