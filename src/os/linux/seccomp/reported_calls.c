#include "os/linux/seccomp/reported_calls.h"

#include "base/scope.h"
#include "os/linux/seccomp/filters.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>

void reported_calls_write(struct assembly *code)
{
    static const uint32_t always[] = { SYS_setns,   SYS_chroot, SYS_pivot_root,  SYS_mount,
                                       SYS_umount2, SYS_fsopen, SYS_sethostname, SYS_clock_settime };
    const label rest = code->length;
    label shown = emit_return(code, SECCOMP_RET_USER_NOTIF);
    label with_flags = emit_load(code, lower_half(0), emit_branch(code, BPF_JSET, NEW_NAMESPACES, shown, rest));
    label next = emit_branch(code, BPF_JEQ, SYS_clone, with_flags, rest);
    next = emit_branch(code, BPF_JEQ, SYS_unshare, with_flags, next);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        next = emit_branch(code, BPF_JEQ, always[i], shown, next);
    label native = emit_load(code, offsetof(struct seccomp_data, nr), next);
    emit_load(code, offsetof(struct seccomp_data, arch), emit_branch(code, BPF_JEQ, NATIVE_ARCHITECTURE, native, rest));
}
