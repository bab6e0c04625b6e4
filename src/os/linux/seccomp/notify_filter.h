/* The filter that shows a command's system calls to the guest (see guest/linux/notify.h). It is written at run time,
 * since the calls depend on the policy. */
#pragma once

#include "os/linux/seccomp/assembler.h"

enum notified_call {
    CALL_BIND,
    CALL_LISTEN,
    CALL_RENAME,
    CALL_RENAMEAT,
    CALL_RENAMEAT2,
    CALL_SPLICE,
    CALL_OPENAT2,
    /* Only with a setuid or setgid bit in the mode. */
    CALL_CHMOD,
    CALL_FCHMOD,
    CALL_FCHMODAT,
    CALL_FCHMODAT2,
    /* Only with an id other than 0. */
    CALL_SCHED_SETAFFINITY,
    CALL_SCHED_SETATTR,
    CALL_SCHED_SETPARAM,
    CALL_SCHED_SETSCHEDULER,
    CALL_PRLIMIT,
    CALL_SETPRIORITY,
    CALL_IOPRIO_SET,
    /* Only through socketcall, whose arguments lie in memory, where the allow-list cannot judge them. */
    CALL_SOCKET,
    CALL_SOCKETPAIR,
    NOTIFIED_CALL_COUNT,
};

/* The calls that fail where they are not shown. Any other then simply runs. */
uint32_t notify_filter_guarded_calls(void);

enum machine { MACHINE_X86_64, MACHINE_AARCH64 };
#ifdef __x86_64__
#define THIS_MACHINE MACHINE_X86_64
#else
#define THIS_MACHINE MACHINE_AARCH64
#endif

struct notify_program {
    struct sock_filter code[ASSEMBLY_MAX_LENGTH];
    unsigned short length;
};

/* The masks have the bit 1 << CALL_ of each call. Those of `calls` that are not `shown` get their default answer. */
void notify_filter_write(struct notify_program *program, enum machine machine, uint32_t calls, uint32_t shown);

/* Returns the listener, or -1 with errno set. With `killable`, a call that the guest has received is interrupted by no
 * signal but a fatal one (Linux 5.19). Safe between clone and exec. */
int notify_filter_listen(const struct notify_program *program, bool killable);
/* Loads the filter with no listener, so that each of `calls` gets its default answer. -1 with errno set. */
int notify_filter_load_defaults(uint32_t calls);
/* Whether a sandbox that this process starts could have a killable listener. */
bool notify_filter_available(void);

struct seccomp_data;
/* Names the call that the filter showed, or returns -1. `packed_count` is how many 32-bit arguments a socketcall has in
 * memory, and 0 for any other call. */
int notify_filter_identify(const struct seccomp_data *data, unsigned *packed_count);
