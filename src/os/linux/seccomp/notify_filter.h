/* The filter that shows a command's system calls to the guest (see guest/linux/calls/notify.h). It is written at run
 * time, since the calls depend on the policy. */
#pragma once

#include "os/linux/seccomp/assembler.h"

enum notified_call {
    CALL_BIND,
    CALL_LISTEN,
    CALL_CONNECT,
    CALL_RENAME,
    CALL_RENAMEAT,
    CALL_RENAMEAT2,
    CALL_SPLICE,
    CALL_OPENAT2,
    CALL_MOUNT,
    CALL_FSOPEN,
    CALL_UMOUNT,
    CALL_PIVOT_ROOT,
    CALL_CHROOT,
    CALL_SETNS,
    CALL_SETHOSTNAME,
    CALL_CLOCK_SETTIME,
    /* Only with a signal other than 0. */
    CALL_KILL,
    /* Only with a new namespace. */
    CALL_CLONE,
    CALL_UNSHARE,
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
    /* Only with a flag that may change a file. */
    CALL_OPEN,
    CALL_OPENAT,
    /* The other ways to change one. The number in a name is that of a 32-bit program's wider form. */
    CALL_CREAT,
    CALL_MKDIR,
    CALL_MKDIRAT,
    CALL_MKNOD,
    CALL_MKNODAT,
    CALL_SYMLINK,
    CALL_SYMLINKAT,
    CALL_LINK,
    CALL_LINKAT,
    CALL_UNLINK,
    CALL_UNLINKAT,
    CALL_RMDIR,
    CALL_TRUNCATE,
    CALL_TRUNCATE64,
    CALL_CHOWN32,
    CALL_LCHOWN32,
    CALL_FCHOWN32,
    CALL_UTIME,
    CALL_UTIMES,
    CALL_FUTIMESAT,
    CALL_UTIMENSAT,
    CALL_UTIMENSAT64,
    CALL_SETXATTR,
    CALL_LSETXATTR,
    CALL_FSETXATTR,
    CALL_SETXATTRAT,
    CALL_REMOVEXATTR,
    CALL_LREMOVEXATTR,
    CALL_FREMOVEXATTR,
    CALL_REMOVEXATTRAT,
    /* Only with OVERFLOW_ID for the group. */
    CALL_CHOWN,
    CALL_LCHOWN,
    CALL_FCHOWN,
    CALL_FCHOWNAT,
    /* Only on a watched descriptor. */
    CALL_CLOSE,
    CALL_FSTAT,
    CALL_NEWFSTATAT,
    /* Only PR_SET_DUMPABLE. */
    CALL_PRCTL,
    /* Only with a size that an ACL could have. */
    CALL_GETXATTR,
    CALL_LGETXATTR,
    CALL_FGETXATTR,
    CALL_GETXATTRAT,
    /* Only without COMMAND_LAYER_TAG. */
    CALL_LANDLOCK_RESTRICT_SELF,
    /* Only RLIMIT_LOCKS. Where it is shown, so is CALL_PRLIMIT for that limit, whatever the id. */
    CALL_SETRLIMIT,
    /* Only where a file is denied, or a single one granted. */
    CALL_EXECVE,
    CALL_STAT,
    CALL_LSTAT,
    CALL_STATX,
    /* Only while a policy is learnt. */
    CALL_ACCESS,
    CALL_FACCESSAT,
    CALL_FACCESSAT2,
    CALL_READLINK,
    CALL_READLINKAT,
    CALL_CHDIR,
    NOTIFIED_CALL_COUNT,
};

/* Numbers that few programs reach, below the usual limit on descriptors and that of select(2). */
enum { FIRST_WATCHED_FD = 1008, WATCHED_FD_COUNT = 16 };

/* A third argument to landlock_restrict_self, for the layer that every command enters while the guest may be waiting
 * for its exec. This is no way past a wall: whoever gives it only confines itself less, as it could anyway. */
enum { COMMAND_LAYER_TAG = 0x436f7264 };

/* What the filter does with a call. Each level takes in the one before. */
enum notify_level {
    LEVEL_RUNS,
    LEVEL_DEFAULT_ANSWER, /* a call that has none simply runs */
    LEVEL_SHOWN,
    LEVEL_ALWAYS_SHOWN, /* whatever its arguments */
};

struct notify_levels {
    uint8_t of[NOTIFIED_CALL_COUNT];
};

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

void notify_filter_write(struct notify_program *program, enum machine machine, const struct notify_levels *levels);

/* Returns the listener, or -1 with errno set. With `killable`, a call that the guest has received is interrupted by no
 * signal but a fatal one (Linux 5.19). Safe between clone and exec. */
int notify_filter_listen(const struct notify_program *program, bool killable);
/* Loads the filter with no listener, so that each call that it would stop gets its default answer. -1 with errno set.
 */
int notify_filter_load_defaults(const struct notify_levels *levels);
/* Whether a sandbox that this process starts could have a killable listener. */
bool notify_filter_available(void);

struct seccomp_data;
/* Names the call that the filter showed, or returns -1. `packed_count` is how many 32-bit arguments a socketcall has in
 * memory, and 0 for any other call. */
int notify_filter_identify(const struct seccomp_data *data, unsigned *packed_count);
