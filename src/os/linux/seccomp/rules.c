/* The constants used here have the same values on x86-64, i386, aarch64 and arm, and all are little-endian. An
 * argument that the kernel takes as 32 bits is judged by its lower half alone, so that stray upper bits cannot disguise
 * it. */
#include "os/linux/seccomp/rules.h"

#include "base/scope.h"
#include "os/linux/seccomp/calls.h"
#include "os/linux/seccomp/reported_calls.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    SOCKET_TYPE_MASK = 0xf,
    IOPRIO_OF_PROCESS = 1,
    TMPFILE_BIT = 020000000, /* O_TMPFILE without O_DIRECTORY, which differs between them */
    MAKES_A_FILE = O_CREAT | TMPFILE_BIT,
    FIRST_RECENT_32_BIT_CALL = 403,
    ARM_CACHEFLUSH = 0xf0002,
    ARM_SET_TLS = 0xf0005,
};

/* Newer than some supported versions of libseccomp. Since Linux 5.1 a new call has one number everywhere. */
static const struct {
    const char *name;
    int number;
} recent_calls[] = {
    { "futex_waitv", 449 },    { "set_mempolicy_home_node", 450 },
    { "fchmodat2", 452 },      { "map_shadow_stack", 453 },
    { "futex_wake", 454 },     { "futex_wait", 455 },
    { "futex_requeue", 456 },  { "mseal", 462 },
    { "setxattrat", 463 },     { "getxattrat", 464 },
    { "listxattrat", 465 },    { "removexattrat", 466 },
    { "open_tree_attr", 467 },
};

/* Negative for a call that only other architectures have. */
static int call_number(struct filter_draft *draft, uint32_t token, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(recent_calls); i++)
        if (strcmp(recent_calls[i].name, name) == 0)
            return recent_calls[i].number;
    int number = seccomp_syscall_resolve_name_arch(token, name);
    /* For what i386 also has in socketcall or ipc, libseccomp gives the number only when asked the other way round. */
    for (int direct = 0; number < 0 && token == AUDIT_ARCH_I386 && direct < CALL_LIMIT; direct++) {
        AUTO_FREE char *known = seccomp_syscall_resolve_num_arch(token, direct);
        number = known && strcmp(known, name) == 0 ? direct : number;
    }
    if (number == __NR_SCMP_ERROR && !draft->unknown_call[0])
        (void)snprintf(draft->unknown_call, sizeof(draft->unknown_call), "%s", name);
    return number;
}

static void decide(struct filter_draft *draft, const char *names, label verdict)
{
    for (const char *at = names; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        char name[sizeof(draft->unknown_call)];
        (void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, " "), at);
        for (struct abi *abi = draft->abis; abi < draft->abis + COUNT_OF(draft->abis); abi++) {
            int number = call_number(draft, abi->token, name);
            if (number >= 0 && number < CALL_LIMIT - 1)
                abi->verdicts[number] = verdict;
        }
    }
}

static void decide_all(struct filter_draft *draft, label verdict)
{
    for (size_t i = 0; i < CALL_LIMIT; i++)
        draft->abis[0].verdicts[i] = draft->abis[1].verdicts[i] = verdict;
}

static label allow(struct filter_draft *draft)
{
    return emit_return(&draft->code, SECCOMP_RET_ALLOW);
}

static label refuse(struct filter_draft *draft, int cause)
{
    return emit_return(&draft->code, SECCOMP_RET_ERRNO | (uint32_t)cause);
}

/* Leaves the call to the commands' own filter, which is newer and so prevails (see guest/linux/calls/notify.h). This
 * one has no listener: without that filter, the call gets ENOSYS. */
static label ask_guest(struct filter_draft *draft)
{
    return emit_return(&draft->code, SECCOMP_RET_USER_NOTIF);
}

/* A test of one argument. The labels that it chooses between are made in statements of their own beforehand, wherever
 * two of them write code: C leaves the order of arguments open, and the output must not depend on the compiler. */
struct test {
    unsigned argument;
    uint32_t mask; /* 0 for all bits */
    const uint32_t *values;
    size_t count;
};
#define AMONG(...) .values = (const uint32_t[]){ __VA_ARGS__ }, .count = COUNT_OF(((const uint32_t[]){ __VA_ARGS__ }))

static label when(struct filter_draft *draft, struct test test, label yes, label no)
{
    label next = no;
    for (size_t i = test.count; i-- > 0;)
        next = emit_branch(&draft->code, BPF_JEQ, test.values[i], yes, next);
    if (test.mask)
        next = emit_mask(&draft->code, test.mask, next);
    return emit_load(&draft->code, lower_half(test.argument), next);
}

static label allow_when(struct filter_draft *draft, struct test test, int cause)
{
    label refused = refuse(draft, cause);
    return when(draft, test, allow(draft), refused);
}

static label refuse_when(struct filter_draft *draft, struct test test, int cause)
{
    label refused = refuse(draft, cause);
    return when(draft, test, refused, allow(draft));
}

/* For a pointer, of which both halves count. */
static label when_null(struct filter_draft *draft, unsigned argument, label yes, label no)
{
    label upper_is_zero = emit_load(&draft->code, lower_half(argument) + sizeof(uint32_t),
                                    emit_branch(&draft->code, BPF_JEQ, 0, yes, no));
    return when(draft, (struct test){ argument, AMONG(0) }, upper_is_zero, no);
}

/* TCP, UDP and ping. The rarer protocols are modules that a socket call would load. */
static label judge_internet_socket(struct filter_draft *draft)
{
    label protocol = allow_when(
        draft, (struct test){ 2, AMONG(0, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_ICMPV6) }, EPROTONOSUPPORT);
    return when(draft, (struct test){ 1, SOCKET_TYPE_MASK, AMONG(SOCK_STREAM, SOCK_DGRAM) }, protocol,
                refuse(draft, EPERM));
}

/* Route sockets list the interfaces, which getaddrinfo needs. Diagnostic ones list every socket of the namespace. */
static label judge_netlink_socket(struct filter_draft *draft, enum program_name name)
{
    if (name == BPF_NAMESPACED)
        return allow_when(draft, (struct test){ 2, AMONG(NETLINK_ROUTE, NETLINK_SOCK_DIAG) }, EPROTONOSUPPORT);
    return allow_when(draft, (struct test){ 2, AMONG(NETLINK_ROUTE) }, EPROTONOSUPPORT);
}

static void limit_sockets(struct filter_draft *draft, enum program_name name)
{
    label internet = name == BPF_SHARED_OFFLINE ? refuse(draft, EACCES) : judge_internet_socket(draft);
    label netlink = judge_netlink_socket(draft, name);
    label local = allow_when(draft, (struct test){ 0, AMONG(AF_UNIX) }, EAFNOSUPPORT);
    label not_internet = when(draft, (struct test){ 0, AMONG(AF_NETLINK) }, netlink, local);
    decide(draft, "socket", when(draft, (struct test){ 0, AMONG(AF_INET, AF_INET6) }, internet, not_internet));
    decide(draft, "socketpair", local);
    /* Here their arguments lie in memory (see guest/linux/socketcall.h). */
    if (draft->abis[1].token == AUDIT_ARCH_I386) {
        label shown = ask_guest(draft);
        decide(draft, "socketcall",
               when(draft, (struct test){ 0, AMONG(SYS_SOCKET, SYS_SOCKETPAIR) }, shown, allow(draft)));
    }
}

/* The kernel lets a process slow down or starve any other of the same user, and Landlock does not look at it. See
 * guest/linux/scheduling.h. */
static void limit_to_self(struct filter_draft *draft)
{
    label other = ask_guest(draft);
    label first_is_self = when(draft, (struct test){ 0, AMONG(0) }, allow(draft), other);
    decide(draft, "sched_setaffinity sched_setattr sched_setparam sched_setscheduler", first_is_self);

    label second_is_self = when(draft, (struct test){ 1, AMONG(0) }, allow(draft), other);
    label refused = refuse(draft, EPERM);
    decide(draft, "setpriority", when(draft, (struct test){ 0, AMONG(PRIO_PROCESS) }, second_is_self, refused));
    decide(draft, "ioprio_set", when(draft, (struct test){ 0, AMONG(IOPRIO_OF_PROCESS) }, second_is_self, refused));

    /* With no new limit it only reads. The guest marks commands by a limit that has no effect, and their own filter
     * keeps them from doing so (see guest/linux/broker/nested_rules.h). */
    label setting = when(draft, (struct test){ 1, AMONG(RLIMIT_LOCKS) }, allow(draft), first_is_self);
    decide(draft, "prlimit64", when_null(draft, 2, allow(draft), setting));
}

static label refuse_setid_mode(struct filter_draft *draft, unsigned argument)
{
    label refused = refuse(draft, EPERM);
    return emit_load(&draft->code, lower_half(argument),
                     emit_branch(&draft->code, BPF_JSET, S_ISUID | S_ISGID, refused, allow(draft)));
}

/* The mode of an open that makes no file is whatever was left in the register. */
static label when_making_a_file(struct filter_draft *draft, unsigned flags_argument, label yes)
{
    return emit_load(&draft->code, lower_half(flags_argument),
                     emit_branch(&draft->code, BPF_JSET, MAKES_A_FILE, yes, allow(draft)));
}

/* chmod and openat2, which the guest itself needs, are left to the commands' own filter (see guest/linux/setid.h). */
static void limit_modes_of_new_files(struct filter_draft *draft)
{
    decide(draft, "creat mknod", refuse_setid_mode(draft, 1));
    label third = refuse_setid_mode(draft, 2);
    decide(draft, "mknodat", third);
    decide(draft, "open", when_making_a_file(draft, 1, third));
    decide(draft, "openat", when_making_a_file(draft, 2, refuse_setid_mode(draft, 3)));
}

static void limit_personalities(struct filter_draft *draft)
{
    const uint32_t harmless = PER_LINUX32 | UNAME26 | ADDR_NO_RANDOMIZE | ADDR_COMPAT_LAYOUT;
    label change = allow_when(draft, (struct test){ 0, ~harmless, AMONG(0) }, EPERM);
    decide(draft, "personality", when(draft, (struct test){ 0, AMONG(UINT32_MAX) }, allow(draft), change));
}

static void limit_ioctls(struct filter_draft *draft)
{
    /* Btrfs and bcachefs make and remove subvolumes and snapshots, which are folders, without asking Landlock. These go
     * by their type and number, since the size differs between ABIs. */
    enum { BTRFS = 0x9400, BCACHEFS = 0xbc00, TYPE_AND_NUMBER = 0xffff };
    label subvolumes =
        refuse_when(draft,
                    (struct test){ 1, TYPE_AND_NUMBER,
                                   AMONG(BTRFS | 1, BTRFS | 14, BTRFS | 15, BTRFS | 23, BTRFS | 24, BTRFS | 63,
                                         BCACHEFS | 16, BCACHEFS | 17, BCACHEFS | 29, BCACHEFS | 30) },
                    EPERM);
    /* These change a file through a descriptor that only reads, which neither Landlock nor the broker sees: its flags,
     * its encryption, or for good its being writable. Programs expect a file system that has none of them. */
    label file_flags = when(draft,
                            (struct test){ 1, AMONG(FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS, FS_IOC_FSSETXATTR,
                                                    FS_IOC_SET_ENCRYPTION_POLICY, FS_IOC_ENABLE_VERITY) },
                            refuse(draft, EOPNOTSUPP), subvolumes);
    /* Two ways to type into the terminal's next reader, and one to load a line discipline's module. */
    decide(draft, "ioctl",
           when(draft, (struct test){ 1, AMONG(TIOCSTI, TIOCLINUX, TIOCSETD) }, refuse(draft, EPERM), file_flags));
}

static void write_allow_list(struct filter_draft *draft, enum program_name name)
{
    /* That includes clone3, whose flags lie in memory where a filter cannot see them, and io_uring, whose operations
     * pass no filter at all. */
    decide_all(draft, refuse(draft, ENOSYS));
    /* Among the old 32-bit numbers lie many of calls long gone. One answer for all that are left out saves code. */
    for (size_t i = 0; i < FIRST_RECENT_32_BIT_CALL; i++)
        draft->abis[1].verdicts[i] = refuse(draft, EPERM);
    decide(draft, calls_allowed, allow(draft));
    decide(draft, calls_refused, refuse(draft, EPERM));

    decide(draft, "clone", allow_when(draft, (struct test){ 0, NEW_NAMESPACES, AMONG(0) }, EPERM));
    decide(draft, "unshare", allow_when(draft, (struct test){ 0, NEW_NAMESPACES | CLONE_NEWTIME, AMONG(0) }, EPERM));
    limit_ioctls(draft);
    limit_personalities(draft);
    limit_modes_of_new_files(draft);
    limit_sockets(draft, name);

    decide(draft, calls_of_ipc, name == BPF_NAMESPACED ? allow(draft) : refuse(draft, EPERM));
    if (name == BPF_NAMESPACED)
        decide(draft,
               "sched_setaffinity sched_setattr sched_setparam sched_setscheduler setpriority ioprio_set prlimit64",
               allow(draft));
    else
        limit_to_self(draft);
}

/* Which file systems may be mounted is left to the commands' own filter (see guest/linux/new_mounts.h). */
static void write_nested(struct filter_draft *draft)
{
    write_allow_list(draft, BPF_NAMESPACED);
    decide(draft,
           "clone unshare setns chroot pivot_root mount umount umount2 mount_setattr move_mount open_tree "
           "open_tree_attr fsopen fsconfig fsmount fspick sethostname setdomainname",
           allow(draft));
}

/* Only one user namespace is there to be joined: see guest/linux/accounts/root_namespace.h. */
static void write_private_root(struct filter_draft *draft)
{
    write_allow_list(draft, BPF_NAMESPACED);
    decide(draft, "setns", allow_when(draft, (struct test){ 1, AMONG(CLONE_NEWUSER) }, EPERM));
}

/* One of a datagram pair can still send to any address, so only the connected kinds are left. */
static void write_no_unix_sockets(struct filter_draft *draft)
{
    decide_all(draft, allow(draft));
    decide(draft, "io_uring_setup", refuse(draft, ENOSYS));
    decide(draft, "socket", refuse_when(draft, (struct test){ 0, AMONG(AF_UNIX) }, EACCES));
    decide(draft, "socketpair",
           allow_when(draft, (struct test){ 1, SOCKET_TYPE_MASK, AMONG(SOCK_STREAM, SOCK_SEQPACKET) }, EACCES));
}

static void write_no_internet(struct filter_draft *draft)
{
    decide_all(draft, allow(draft));
    decide(draft, "io_uring_setup", refuse(draft, ENOSYS));
    decide(draft, "socket", refuse_when(draft, (struct test){ 0, AMONG(AF_INET, AF_INET6) }, EACCES));
}

static label judge_open_flags(struct filter_draft *draft, unsigned argument)
{
    return refuse_when(
        draft, (struct test){ argument, O_TRUNC | O_ACCMODE, AMONG(O_TRUNC | O_RDONLY, O_TRUNC | O_ACCMODE) }, EACCES);
}

/* Leaves only the ways to truncate that open the file for writing, which every Landlock checks. */
static void write_no_truncation(struct filter_draft *draft)
{
    decide_all(draft, allow(draft));
    decide(draft, "truncate truncate64", refuse(draft, EACCES));
    decide(draft, "openat2", refuse(draft, ENOSYS));
    decide(draft, "open", judge_open_flags(draft, 1));
    decide(draft, "openat", judge_open_flags(draft, 2));
}

static void write_no_setid(struct filter_draft *draft)
{
    decide_all(draft, allow(draft));
    limit_modes_of_new_files(draft);
    decide(draft, "chmod fchmod", refuse_setid_mode(draft, 1));
    decide(draft, "fchmodat fchmodat2", refuse_setid_mode(draft, 2));
    decide(draft, "openat2 io_uring_setup", refuse(draft, ENOSYS));
}

/* Keepers go on to run resolvers, git and HTTP clients, whose needs no list of allowed calls could foresee. Kerberos
 * keeps its tickets in the kernel's keyrings. */
static void write_keeper(struct filter_draft *draft)
{
    label allowed = allow(draft);
    label refused = refuse(draft, EPERM);
    decide_all(draft, allowed);
    decide(draft, calls_refused, refused);
    decide(draft, "add_key request_key keyctl", allowed);
    /* A snapshot's helper reads closed files in the sandbox's user namespace, where it can still mount nothing. */
    decide(draft, "setns", when(draft, (struct test){ 1, AMONG(CLONE_NEWUSER) }, allowed, refused));
    decide(draft, "ptrace process_vm_readv process_vm_writev pidfd_getfd", refused);
    decide(draft, "clone3 io_uring_setup", refuse(draft, ENOSYS));
    decide(draft, "clone", when(draft, (struct test){ 0, NEW_NAMESPACES, AMONG(0) }, allowed, refused));
    decide(draft, "unshare",
           when(draft, (struct test){ 0, NEW_NAMESPACES | CLONE_NEWTIME, AMONG(0) }, allowed, refused));
    decide(draft, "ioctl", when(draft, (struct test){ 1, AMONG(TIOCSTI, TIOCLINUX, TIOCSETD) }, refused, allowed));
}

static label write_abi(struct filter_draft *draft, struct abi *abi, label other_abi)
{
    abi->verdicts[CALL_LIMIT - 1] = refuse(draft, ENOSYS);
    label by_number = emit_switch(&draft->code, abi->verdicts, CALL_LIMIT);
    if (abi->token == AUDIT_ARCH_ARM) {
        by_number = emit_branch(&draft->code, BPF_JEQ, ARM_CACHEFLUSH, allow(draft), by_number);
        by_number = emit_branch(&draft->code, BPF_JEQ, ARM_SET_TLS, allow(draft), by_number);
    }
    label own = emit_load(&draft->code, offsetof(struct seccomp_data, nr), by_number);
    return emit_branch(&draft->code, BPF_JEQ, abi->token, own, other_abi);
}

void rules_write(struct filter_draft *draft, enum program_name name)
{
    /* A program of an unknown ABI could not even exit, so an error would only leave it spinning. */
    label other_abi = emit_return(&draft->code, SECCOMP_RET_KILL_PROCESS);
    if (name == BPF_NO_UNIX_SOCKETS)
        write_no_unix_sockets(draft);
    else if (name == BPF_NO_TRUNCATION)
        write_no_truncation(draft);
    else if (name == BPF_NO_INTERNET)
        write_no_internet(draft);
    else if (name == BPF_NO_SETID)
        write_no_setid(draft);
    else if (name == BPF_NESTED)
        write_nested(draft);
    else if (name == BPF_PRIVATE_ROOT)
        write_private_root(draft);
    else if (name == BPF_KEEPER)
        write_keeper(draft);
    else
        write_allow_list(draft, name);
    if (name != BPF_KEEPER) /* which runs no 32-bit program */
        other_abi = write_abi(draft, &draft->abis[1], other_abi);
    emit_load(&draft->code, offsetof(struct seccomp_data, arch), write_abi(draft, &draft->abis[0], other_abi));
}
