/* The generated programs of both architectures in a simulator, and this machine's in its kernel. */
#include "base/scope.h"
#include "os/linux/seccomp/filters.h"
#include "os/linux/seccomp/notify_filter.h"
#include "os/linux/seccomp/seccomp.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/btrfs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#undef fail
#include <cmocka.h>

enum { ALLOWED = 0, KILLED = -1, SHOWN = -2, ABSENT = -1, X32_BIT = 0x40000000 };
#define UPPER_BITS 0xdead00000000ULL

static const struct architecture {
    uint32_t token, token_32;
    const struct sock_fprog *programs;
    enum machine machine;
} architectures[] = { { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, filters_x86_64, MACHINE_X86_64 },
                      { AUDIT_ARCH_AARCH64, AUDIT_ARCH_ARM, filters_aarch64, MACHINE_AARCH64 } };

/* Numbers on x86-64 and aarch64, written out so that they do not come from the generator's own source. */
typedef const int call[COUNT_OF(architectures)];
static call CLONE = { 56, 220 }, UNSHARE = { 272, 97 }, IOCTL = { 16, 29 }, SOCKET = { 41, 198 };
static call SOCKETPAIR = { 53, 199 }, PRLIMIT = { 302, 261 }, SETPRIORITY = { 141, 140 }, IOPRIO_SET = { 251, 30 };
static call OPEN = { 2, ABSENT }, OPENAT = { 257, 56 }, OPENAT2 = { 437, 437 }, TRUNCATE = { 76, 45 };
static call PERSONALITY = { 135, 92 }, READ = { 0, 63 };

static bool compare(uint16_t comparison, uint32_t accumulator, uint32_t value)
{
    if (comparison == BPF_JEQ)
        return accumulator == value;
    if (comparison == BPF_JSET)
        return accumulator & value;
    assert_int_equal(comparison, BPF_JGE);
    return accumulator >= value;
}

/* Returns ALLOWED, KILLED, SHOWN or an errno. */
static int simulate(const struct sock_fprog *program, const struct seccomp_data *data)
{
    uint32_t accumulator = 0;
    for (size_t at = 0;; at++) {
        assert_true(at < program->len);
        const struct sock_filter *step = &program->filter[at];
        if (step->code == (BPF_RET | BPF_K)) {
            if ((step->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
                return (int)(step->k & SECCOMP_RET_DATA);
            return step->k == SECCOMP_RET_ALLOW ? ALLOWED : step->k == SECCOMP_RET_USER_NOTIF ? SHOWN : KILLED;
        }
        if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
            assert_true(step->k % 4 == 0 && step->k < sizeof(*data));
            memcpy(&accumulator, (const char *)data + step->k, sizeof(accumulator));
        } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
            accumulator &= step->k;
        } else if (step->code == (BPF_JMP | BPF_JA)) {
            at += step->k;
        } else {
            assert_int_equal(BPF_CLASS(step->code), BPF_JMP);
            at += compare(BPF_OP(step->code), accumulator, step->k) ? step->jt : step->jf;
        }
    }
}

enum {
    NAMESPACED = 1 << BPF_NAMESPACED,
    ONLINE = 1 << BPF_SHARED_ONLINE,
    OFFLINE = 1 << BPF_SHARED_OFFLINE,
    SHARED = ONLINE | OFFLINE,
    EVERY_LIST = NAMESPACED | SHARED,
    NO_UNIX = 1 << BPF_NO_UNIX_SOCKETS,
    NO_TRUNCATION = 1 << BPF_NO_TRUNCATION,
    NO_SETID = 1 << BPF_NO_SETID,
    KEEPER = 1 << BPF_KEEPER,
};

static void check(int line, unsigned programs, int expected, call numbers, const uint64_t arguments[4])
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        for (unsigned name = 0; name < BPF_PROGRAM_COUNT && numbers[i] != ABSENT; name++) {
            const struct seccomp_data data = { .nr = numbers[i],
                                               .arch = architectures[i].token,
                                               .args = { arguments[0], arguments[1], arguments[2], arguments[3] } };
            int verdict = simulate(&architectures[i].programs[name], &data);
            if ((programs & (1U << name)) && verdict != expected)
                fail_msg("line %d: program %u of architecture %zu gives %d for call %d, not %d", line, name, i, verdict,
                         numbers[i], expected);
        }
    }
}
#define EXPECT(programs, expected, numbers, ...)                                                                       \
    check(__LINE__, programs, expected, numbers, (const uint64_t[4]){ __VA_ARGS__ })

static void ordinary_calls_are_allowed(void **state)
{
    (void)state;
    static call calls[] = {
        { 0, 63 },      /* read */
        { 40, 71 },     /* sendfile */
        { 57, ABSENT }, /* fork */
        { 59, 221 },    /* execve */
        { 101, 117 },   /* ptrace */
        { 202, 98 },    /* futex */
        { 275, 76 },    /* splice */
        { 276, 77 },    /* tee */
        { 310, 270 },   /* process_vm_readv */
        { 317, 277 },   /* seccomp */
        { 334, 293 },   /* rseq */
        { 436, 436 },   /* close_range */
        { 438, 438 },   /* pidfd_getfd */
        { 446, 446 },   /* landlock_restrict_self */
        { 452, 452 },   /* fchmodat2 */
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        EXPECT(EVERY_LIST | NO_UNIX | NO_TRUNCATION, ALLOWED, calls[i], 0);
}

static void calls_that_reach_past_the_walls_are_refused(void **state)
{
    (void)state;
    static call calls[] = {
        { 155, 41 },  /* pivot_root */
        { 161, 51 },  /* chroot */
        { 165, 40 },  /* mount */
        { 175, 105 }, /* init_module */
        { 250, 219 }, /* keyctl */
        { 298, 241 }, /* perf_event_open */
        { 304, 265 }, /* open_by_handle_at */
        { 308, 268 }, /* setns */
        { 321, 280 }, /* bpf */
        { 323, 282 }, /* userfaultfd */
        { 428, 428 }, /* open_tree */
        { 442, 442 }, /* mount_setattr */
        { 467, 467 }, /* open_tree_attr */
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        EXPECT(EVERY_LIST, EPERM, calls[i], 0);
}

static void nesting_adds_namespaces_and_mounts_and_nothing_else(void **state)
{
    (void)state;
    /* clone, pivot_root, chroot, mount, umount2, sethostname, setdomainname, unshare, setns, and the newer mount calls
     */
    static const int added[] = { 56, 155, 161, 165, 166, 170, 171, 272, 308, 428, 429, 430, 431, 432, 433, 442, 467 };
    size_t found = 0;
    for (int number = 0; number < 600; number++) {
        const struct seccomp_data data = { number, architectures[0].token, 0, { CLONE_NEWUSER, TIOCSTI, 04755 } };
        int verdict = simulate(&architectures[0].programs[BPF_NESTED], &data);
        bool is_added = found < COUNT_OF(added) && number == added[found];
        assert_int_equal(verdict, is_added ? ALLOWED : simulate(&architectures[0].programs[BPF_NAMESPACED], &data));
        found += is_added;
    }
    assert_int_equal(found, COUNT_OF(added));
}

static void clone3_io_uring_and_newer_calls_seem_not_to_exist(void **state)
{
    (void)state;
    static const int numbers[] = { 425, 426, 427, 435, INT32_MAX, -2, INT32_MIN };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        EXPECT(EVERY_LIST, ENOSYS, ((call){ numbers[i], numbers[i] }), 0);
    for (int number = 468; number < 5000; number++)
        EXPECT(EVERY_LIST, ENOSYS, ((call){ number, number }), 0);
}

static void other_abis_get_nothing(void **state)
{
    (void)state;
    static const uint32_t foreign[] = { AUDIT_ARCH_ARM, AUDIT_ARCH_I386 }; /* each is the other machine's */
    for (int number = 0; number < 600; number++) {
        EXPECT(EVERY_LIST | NO_UNIX | NO_TRUNCATION, ENOSYS, ((call){ number | X32_BIT, ABSENT }), 0);
        for (size_t i = 0; i < COUNT_OF(architectures); i++)
            for (size_t name = 0; name < BPF_PROGRAM_COUNT; name++)
                assert_int_equal(
                    simulate(&architectures[i].programs[name], &(struct seccomp_data){ number, foreign[i], 0, { 0 } }),
                    KILLED);
    }
}

static int simulate_32(size_t machine, enum program_name name, int number, uint64_t first)
{
    return simulate(&architectures[machine].programs[name],
                    &(struct seccomp_data){ number, architectures[machine].token_32, 0, { first } });
}

/* Each argument takes in turn the values that some rule looks for. */
static void expect_same_verdicts(size_t machine, int wide, int narrow)
{
    static const uint64_t values[] = {
        0, AF_UNIX, AF_INET, AF_NETLINK, TIOCSTI, CLONE_NEWUSER, O_CREAT | O_TRUNC, 04755
    };
    const struct architecture *architecture = &architectures[machine];
    for (unsigned name = 0; name < BPF_KEEPER; name++) {
        for (unsigned n = 0; n < 8 * 8 * 8 * 8; n++) {
            struct seccomp_data data = {
                wide, architecture->token, 0, { values[n & 7], values[n >> 3 & 7], values[n >> 6 & 7], values[n >> 9] }
            };
            int expected = simulate(&architecture->programs[name], &data);
            data.nr = narrow;
            data.arch = architecture->token_32;
            if (simulate(&architecture->programs[name], &data) != expected)
                fail_msg("program %u of architecture %zu differs for calls %d and %d", name, machine, wide, narrow);
        }
    }
}

static void a_32_bit_call_is_judged_as_its_64_bit_form(void **state)
{
    (void)state;
    static call pairs[][2] = {
        { { 2, ABSENT }, { 5, 5 } },    /* open */
        { { 16, 29 }, { 54, 54 } },     /* ioctl */
        { { 29, 194 }, { 395, 307 } },  /* shmget */
        { { 29, 194 }, { 117, 307 } },  /* ipc */
        { { 41, 198 }, { 359, 281 } },  /* socket */
        { { 42, 203 }, { 362, 283 } },  /* connect */
        { { 53, 199 }, { 360, 288 } },  /* socketpair */
        { { 56, 220 }, { 120, 120 } },  /* clone */
        { { 76, 45 }, { 92, 92 } },     /* truncate */
        { { 76, 45 }, { 193, 193 } },   /* truncate64 */
        { { 85, ABSENT }, { 8, 8 } },   /* creat */
        { { 91, 52 }, { 94, 94 } },     /* fchmod */
        { { 135, 92 }, { 136, 136 } },  /* personality */
        { { 141, 140 }, { 97, 97 } },   /* setpriority */
        { { 165, 40 }, { 21, 21 } },    /* mount */
        { { 166, 39 }, { 22, 52 } },    /* umount */
        { { 202, 98 }, { 422, 422 } },  /* futex_time64 */
        { { 203, 122 }, { 241, 241 } }, /* sched_setaffinity */
        { { 220, 192 }, { 420, 420 } }, /* semtimedop_time64 */
        { { 227, 112 }, { 404, 404 } }, /* clock_settime64 */
        { { 242, 182 }, { 418, 418 } }, /* mq_timedsend_time64 */
        { { 257, 56 }, { 295, 322 } },  /* openat */
        { { 259, 33 }, { 297, 324 } },  /* mknodat */
        { { 272, 97 }, { 310, 337 } },  /* unshare */
        { { 277, 84 }, { 314, 341 } },  /* sync_file_range */
        { { 302, 261 }, { 340, 369 } }, /* prlimit64 */
        { { 425, 425 }, { 425, 425 } }, /* io_uring_setup */
        { { 435, 435 }, { 435, 435 } }, /* clone3 */
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        for (size_t machine = 0; machine < COUNT_OF(architectures); machine++)
            if (pairs[i][0][machine] != ABSENT)
                expect_same_verdicts(machine, pairs[i][0][machine], pairs[i][1][machine]);
    assert_int_equal(simulate_32(1, BPF_NAMESPACED, 0xf0002, 0), ALLOWED); /* arm's cacheflush */
    assert_int_equal(simulate_32(1, BPF_NAMESPACED, 0xf0005, 0), ALLOWED); /* and set_tls */
}

static void socketcall_makes_no_socket_unseen(void **state)
{
    (void)state;
    for (enum program_name name = BPF_NAMESPACED; name <= BPF_SHARED_OFFLINE; name++) {
        assert_int_equal(simulate_32(0, name, 102, 1 | UPPER_BITS), SHOWN);
        assert_int_equal(simulate_32(0, name, 102, 8), SHOWN);
        assert_int_equal(simulate_32(0, name, 102, 3), ALLOWED);
        assert_int_equal(simulate_32(1, name, 102, 1), EPERM);
    }
}

static void no_file_is_made_setuid_or_setgid(void **state)
{
    (void)state;
    static const uint64_t modes[] = { 04700, 02700 };
    for (const uint64_t *mode = modes; mode < modes + COUNT_OF(modes); mode++) {
        EXPECT(EVERY_LIST | NO_SETID, EPERM, OPEN, 0, O_CREAT, *mode);
        EXPECT(EVERY_LIST | NO_SETID, EPERM, OPENAT, 0, 0, O_TMPFILE, *mode);
        EXPECT(EVERY_LIST | NO_SETID, EPERM, ((call){ 85, ABSENT }), 0, *mode);  /* creat */
        EXPECT(EVERY_LIST | NO_SETID, EPERM, ((call){ 133, ABSENT }), 0, *mode); /* mknod */
        EXPECT(EVERY_LIST | NO_SETID, EPERM, ((call){ 259, 33 }), 0, 0, *mode);  /* mknodat */
        EXPECT(EVERY_LIST | NO_SETID, ALLOWED, OPENAT, 0, 0, O_DIRECTORY, *mode);
        EXPECT(NO_SETID, EPERM, ((call){ 91, 52 }), 0, *mode);     /* fchmod */
        EXPECT(NO_SETID, EPERM, ((call){ 268, 53 }), 0, 0, *mode); /* fchmodat */
    }
    EXPECT(EVERY_LIST | NO_SETID, ALLOWED, OPENAT, 0, 0, O_CREAT, 01777);
    EXPECT(NO_SETID, ENOSYS, OPENAT2, 0);
}

static void expect_shown(enum machine machine, enum notified_call name, const struct seccomp_data *data, int otherwise)
{
    const enum notify_level tried[] = { LEVEL_SHOWN, LEVEL_DEFAULT_ANSWER, LEVEL_RUNS };
    const int expected[] = { SHOWN, otherwise, ALLOWED };
    struct notify_program program;
    for (size_t i = 0; i < COUNT_OF(tried); i++) {
        struct notify_levels levels;
        memset(&levels, LEVEL_SHOWN, sizeof(levels));
        levels.of[name] = (uint8_t)tried[i];
        notify_filter_write(&program, machine, &levels);
        assert_int_equal(simulate(&(struct sock_fprog){ program.length, program.code }, data), expected[i]);
    }
    assert_int_equal(notify_filter_identify(data, &(unsigned){ 0 }), name);
}

static void the_guest_is_shown_the_calls_that_it_asks_for_in_every_abi(void **state)
{
    (void)state;
    static const struct {
        enum notified_call name;
        int wide[2], narrow[2], otherwise;
    } calls[] = {
        { CALL_BIND, { 49, 200 }, { 361, 282 }, ALLOWED },
        { CALL_RENAME, { 82, ABSENT }, { 38, 38 }, ALLOWED },
        { CALL_RENAMEAT, { 264, 38 }, { 302, 329 }, ALLOWED },
        { CALL_SPLICE, { 275, 76 }, { 313, 340 }, EINVAL },
        { CALL_CHMOD, { 90, ABSENT }, { 15, 15 }, EPERM },
        { CALL_FCHMOD, { 91, 52 }, { 94, 94 }, EPERM },
        { CALL_FCHMODAT, { 268, 53 }, { 306, 333 }, EPERM },
        { CALL_FCHMODAT2, { 452, 452 }, { 452, 452 }, EPERM },
        { CALL_SCHED_SETAFFINITY, { 203, 122 }, { 241, 241 }, EPERM },
        { CALL_PRLIMIT, { 302, 261 }, { 340, 369 }, EPERM },
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        for (size_t n = 0; n < COUNT_OF(architectures); n++) {
            struct seccomp_data data = { calls[i].narrow[n], architectures[n].token_32, 0, { 7, 02000, 04000 } };
            expect_shown(architectures[n].machine, calls[i].name, &data, calls[i].otherwise);
            data.arch = architectures[n].token;
            if ((data.nr = calls[i].wide[n]) != ABSENT)
                expect_shown(architectures[n].machine, calls[i].name, &data, calls[i].otherwise);
        }
    }
    expect_shown(MACHINE_X86_64, CALL_SOCKET, &(struct seccomp_data){ 102, AUDIT_ARCH_I386, 0, { 1 } }, ENOSYS);
    expect_shown(MACHINE_X86_64, CALL_BIND, &(struct seccomp_data){ 102, AUDIT_ARCH_I386, 0, { 2 } }, ALLOWED);
}

static void a_keeper_loses_only_what_it_never_uses(void **state)
{
    (void)state;
    static const call refused[] = {
        { 165, 40 },  /* mount */
        { 308, 268 }, /* setns */
        { 101, 117 }, /* ptrace */
        { 321, 280 }, /* bpf */
        { 175, 105 }, /* init_module */
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        EXPECT(KEEPER, EPERM, refused[i], 0);
    EXPECT(KEEPER, ALLOWED, ((call){ 308, 268 }), 3, CLONE_NEWUSER); /* setns */
    EXPECT(KEEPER, EPERM, ((call){ 308, 268 }), 3, CLONE_NEWUSER | CLONE_NEWNS);
    EXPECT(KEEPER, EPERM, ((call){ 272, 97 }), CLONE_NEWUSER); /* unshare */
    EXPECT(KEEPER, ALLOWED, ((call){ 272, 97 }), CLONE_FILES);
    EXPECT(KEEPER, ALLOWED, ((call){ 59, 221 }), 0); /* execve */
}

static void threads_and_processes_start_but_namespaces_do_not(void **state)
{
    (void)state;
    static const uint64_t flags[] = { CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,   CLONE_NEWNET,
                                      CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP };
    EXPECT(EVERY_LIST, ALLOWED, CLONE, CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES);
    EXPECT(EVERY_LIST, ALLOWED, UNSHARE, CLONE_FILES | CLONE_FS);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        EXPECT(EVERY_LIST, EPERM, CLONE, flags[i] | SIGCHLD);
        EXPECT(EVERY_LIST, EPERM, UNSHARE, flags[i] | UPPER_BITS);
    }
    EXPECT(EVERY_LIST, EPERM, UNSHARE, 0x80); /* a time namespace */
}

static void nothing_can_be_typed_into_a_terminal(void **state)
{
    (void)state;
    EXPECT(EVERY_LIST, ALLOWED, IOCTL, 0, TCGETS);
    EXPECT(EVERY_LIST, ALLOWED, IOCTL, 0, TIOCSCTTY);
    EXPECT(EVERY_LIST, EPERM, IOCTL, 0, TIOCSTI);
    EXPECT(EVERY_LIST, EPERM, IOCTL, 0, TIOCSTI | UPPER_BITS);
    EXPECT(EVERY_LIST, EPERM, IOCTL, 0, TIOCLINUX | UPPER_BITS);
}

static void no_folder_is_made_or_removed_as_a_subvolume(void **state)
{
    (void)state;
    static const uint64_t refused[] = {
        BTRFS_IOC_SNAP_CREATE,      BTRFS_IOC_SNAP_CREATE_V2, BTRFS_IOC_SUBVOL_CREATE,
        BTRFS_IOC_SUBVOL_CREATE_V2, BTRFS_IOC_SNAP_DESTROY,   BTRFS_IOC_SNAP_DESTROY_V2
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        EXPECT(EVERY_LIST, EPERM, IOCTL, 0, refused[i]);
    EXPECT(EVERY_LIST, ALLOWED, IOCTL, 0, BTRFS_IOC_CLONE);
}

static void debuggers_can_switch_off_address_randomisation(void **state)
{
    (void)state;
    EXPECT(EVERY_LIST, ALLOWED, PERSONALITY, ADDR_NO_RANDOMIZE);
    EXPECT(EVERY_LIST, ALLOWED, PERSONALITY, UINT32_MAX);
    EXPECT(EVERY_LIST, EPERM, PERSONALITY, ADDR_NO_RANDOMIZE | MMAP_PAGE_ZERO);
}

static void only_the_usual_sockets_can_be_made(void **state)
{
    (void)state;
    for (uint64_t family = 0; family < 64; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6 && family != AF_NETLINK)
            EXPECT(EVERY_LIST, EAFNOSUPPORT, SOCKET, family | UPPER_BITS, SOCK_STREAM);
    EXPECT(EVERY_LIST, ALLOWED, SOCKET, AF_UNIX, SOCK_DGRAM);
    EXPECT(EVERY_LIST, ALLOWED, SOCKETPAIR, AF_UNIX, SOCK_DGRAM);
    EXPECT(EVERY_LIST, EAFNOSUPPORT, SOCKETPAIR, AF_TIPC, SOCK_STREAM);
    EXPECT(EVERY_LIST, ALLOWED, SOCKET, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    EXPECT(EVERY_LIST, EPROTONOSUPPORT, SOCKET, AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    EXPECT(NAMESPACED, ALLOWED, SOCKET, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    EXPECT(SHARED, EPROTONOSUPPORT, SOCKET, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    EXPECT(NAMESPACED | ONLINE, ALLOWED, SOCKET, AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK);
    EXPECT(NAMESPACED | ONLINE, ALLOWED, SOCKET, AF_INET6, SOCK_DGRAM, IPPROTO_UDP);
    EXPECT(NAMESPACED | ONLINE, EPROTONOSUPPORT, SOCKET, AF_INET, SOCK_STREAM, IPPROTO_SCTP);
    EXPECT(NAMESPACED | ONLINE, EPERM, SOCKET, AF_INET, SOCK_SEQPACKET);
    EXPECT(OFFLINE, EACCES, SOCKET, AF_INET | UPPER_BITS, SOCK_STREAM);
    EXPECT(OFFLINE, EACCES, SOCKET, AF_INET6, SOCK_DGRAM);
}

static void without_namespaces_adjusting_another_process_is_left_to_the_guest(void **state)
{
    (void)state;
    static call by_pid[] = { { 142, 118 }, { 144, 119 }, { 203, 122 }, { 314, 274 } }; /* the sched_set family */
    for (size_t i = 0; i < COUNT_OF(by_pid); i++) {
        EXPECT(EVERY_LIST, ALLOWED, by_pid[i], 0);
        EXPECT(NAMESPACED, ALLOWED, by_pid[i], 7);
        EXPECT(SHARED, SHOWN, by_pid[i], 7);
    }
    EXPECT(SHARED, ALLOWED, PRLIMIT, 0, RLIMIT_NOFILE, 0x1000);
    EXPECT(SHARED, ALLOWED, PRLIMIT, 7, RLIMIT_NOFILE, 0);
    EXPECT(SHARED, SHOWN, PRLIMIT, 7, RLIMIT_NOFILE, 0x1000);
    EXPECT(SHARED, SHOWN, PRLIMIT, 7, RLIMIT_NOFILE, UPPER_BITS);
    EXPECT(SHARED, ALLOWED, SETPRIORITY, PRIO_PROCESS, 0);
    EXPECT(SHARED, SHOWN, SETPRIORITY, PRIO_PROCESS, 7);
    EXPECT(SHARED, EPERM, SETPRIORITY, PRIO_USER, 0);
    EXPECT(SHARED, ALLOWED, IOPRIO_SET, 1, 0);
    EXPECT(SHARED, EPERM, IOPRIO_SET, 3, 0);
}

static void system_v_and_posix_ipc_need_a_namespace(void **state)
{
    (void)state;
    static call calls[] = { { 29, 194 }, { 30, 196 }, { 64, 190 }, { 68, 186 }, { 240, 180 }, { 241, 181 } };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        EXPECT(NAMESPACED, ALLOWED, calls[i], 0);
        EXPECT(SHARED, EPERM, calls[i], 0);
    }
}

static void closing_unix_sockets_leaves_connected_pairs(void **state)
{
    (void)state;
    EXPECT(NO_UNIX, EACCES, SOCKET, AF_UNIX | UPPER_BITS, SOCK_STREAM);
    EXPECT(NO_UNIX, ALLOWED, SOCKET, AF_INET, SOCK_STREAM);
    EXPECT(NO_UNIX, ALLOWED, SOCKETPAIR, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC);
    EXPECT(NO_UNIX, ALLOWED, SOCKETPAIR, AF_UNIX, SOCK_SEQPACKET);
    EXPECT(NO_UNIX, EACCES, SOCKETPAIR, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    EXPECT(NO_UNIX, EACCES, SOCKETPAIR, AF_UNIX, SOCK_RAW); /* which the kernel takes for SOCK_DGRAM */
}

static void closing_truncation_leaves_opening_for_writing(void **state)
{
    (void)state;
    EXPECT(NO_TRUNCATION, EACCES, TRUNCATE, 0);
    EXPECT(NO_TRUNCATION, ENOSYS, OPENAT2, 0);
    EXPECT(NO_TRUNCATION, EACCES, OPEN, 0, O_RDONLY | O_TRUNC | O_CLOEXEC);
    EXPECT(NO_TRUNCATION, EACCES, OPENAT, 0, 0, O_ACCMODE | O_TRUNC);
    EXPECT(NO_TRUNCATION, ALLOWED, OPENAT, 0, 0, O_WRONLY | O_CREAT | O_TRUNC);
    EXPECT(NO_TRUNCATION, ALLOWED, OPEN, 0, O_RDONLY);
    EXPECT(NO_TRUNCATION, ALLOWED, READ, 0);
}

static void a_single_user_gets_eperm_for_any_other_id(void **state)
{
    (void)state;
    static const struct {
        int number, expected;
        uint64_t ids[4];
    } cases[] = {
        { SYS_fchown, ALLOWED, { 3, 10, UINT32_MAX } },
        { SYS_fchown, EPERM, { 3, 10, 10 } },
        { SYS_fchownat, ALLOWED, { 3, 4, 10, 20 } },
        { SYS_fchownat, EPERM, { 3, 4, 20, 20 } },
        { SYS_setuid, ALLOWED, { 10, 7, 7 } },
        { SYS_setgid, EPERM, { 10 } },
        { SYS_setresuid, EPERM, { 7, 10, 10 } },
        { SYS_setresgid, ALLOWED, { 20, 20, 20, 7 } },
        { SYS_setregid, EPERM, { 20, 7 } },
        { SYS_clone3, ENOSYS, { 0 } },
    };
    /* The other machine's list is the longer one on x86-64, and must leave room too. */
    for (size_t n = 0; n < COUNT_OF(architectures); n++) {
        struct assembly assembly = { 0 };
        struct sock_filter code[ASSEMBLY_MAX_LENGTH];
        assembly_resume(&assembly, &architectures[n].programs[BPF_NAMESPACED]);
        single_user_write(&(struct single_user){ 10, 20 }, &assembly);
        const struct sock_fprog program = { assembly_finish(&assembly, code), code };
        assert_int_not_equal(program.len, 0);
        for (size_t i = 0; architectures[n].machine == THIS_MACHINE && i < COUNT_OF(cases); i++) {
            struct seccomp_data data = { .nr = cases[i].number, .arch = NATIVE_ARCHITECTURE };
            memcpy(data.args, cases[i].ids, sizeof(cases[i].ids));
            assert_int_equal(simulate(&program, &data), cases[i].expected);
        }
    }
}

static bool works_under(uint8_t filter, bool close_unix_sockets)
{
    if (seccomp_seen_working() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        seccomp_load(filter, close_unix_sockets, NULL) < 0)
        return false;
    bool filtered = filter != FILTER_NONE;
    return seccomp_seen_working() == filtered && (socket(AF_UNIX, SOCK_STREAM, 0) < 0) == close_unix_sockets &&
           (socket(AF_INET, SOCK_STREAM, 0) < 0) == (filter >= FILTER_SHARED_OFFLINE) &&
           (!filtered || (syscall(SYS_clone3, NULL, 0) < 0 && errno == ENOSYS));
}

static void the_kernel_takes_and_enforces_each_program(void **state)
{
    (void)state;
    assert_true(kernel_has_syscall_filters());
    for (unsigned i = 0; i < 2 * (FILTER_NAMESPACED_OFFLINE + 1); i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(!works_under((uint8_t)(i / 2), i % 2));
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

static void an_unknown_filter_is_an_error(void **state)
{
    (void)state;
    assert_int_equal(seccomp_load(200, false, NULL), -CORDON_ERROR_PROTOCOL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_calls_are_allowed),
        cmocka_unit_test(calls_that_reach_past_the_walls_are_refused),
        cmocka_unit_test(nesting_adds_namespaces_and_mounts_and_nothing_else),
        cmocka_unit_test(clone3_io_uring_and_newer_calls_seem_not_to_exist),
        cmocka_unit_test(other_abis_get_nothing),
        cmocka_unit_test(a_32_bit_call_is_judged_as_its_64_bit_form),
        cmocka_unit_test(socketcall_makes_no_socket_unseen),
        cmocka_unit_test(no_folder_is_made_or_removed_as_a_subvolume),
        cmocka_unit_test(no_file_is_made_setuid_or_setgid),
        cmocka_unit_test(the_guest_is_shown_the_calls_that_it_asks_for_in_every_abi),
        cmocka_unit_test(a_keeper_loses_only_what_it_never_uses),
        cmocka_unit_test(threads_and_processes_start_but_namespaces_do_not),
        cmocka_unit_test(nothing_can_be_typed_into_a_terminal),
        cmocka_unit_test(debuggers_can_switch_off_address_randomisation),
        cmocka_unit_test(only_the_usual_sockets_can_be_made),
        cmocka_unit_test(without_namespaces_adjusting_another_process_is_left_to_the_guest),
        cmocka_unit_test(system_v_and_posix_ipc_need_a_namespace),
        cmocka_unit_test(closing_unix_sockets_leaves_connected_pairs),
        cmocka_unit_test(closing_truncation_leaves_opening_for_writing),
        cmocka_unit_test(a_single_user_gets_eperm_for_any_other_id),
        cmocka_unit_test(the_kernel_takes_and_enforces_each_program),
        cmocka_unit_test(an_unknown_filter_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
