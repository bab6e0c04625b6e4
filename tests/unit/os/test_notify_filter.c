/* The commands' filter names its calls by number. libseccomp says whether those are right, for every ABI. */
#include "base/scope.h"
#include "os/linux/seccomp/calls.h"
#include "os/linux/seccomp/notify_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#undef fail
#include <cmocka.h>

enum { NUMBER_LIMIT = 512, NAME_SIZE = 40 };

static const uint32_t abis[] = { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64, AUDIT_ARCH_ARM };

/* The last two have no number outside socketcall. */
static const char *const names[NOTIFIED_CALL_COUNT] = {
    [CALL_BIND] = "bind",
    [CALL_LISTEN] = "listen",
    [CALL_CONNECT] = "connect",
    [CALL_RENAME] = "rename",
    [CALL_RENAMEAT] = "renameat",
    [CALL_RENAMEAT2] = "renameat2",
    [CALL_SPLICE] = "splice",
    [CALL_OPENAT2] = "openat2",
    [CALL_MOUNT] = "mount",
    [CALL_FSOPEN] = "fsopen",
    [CALL_UMOUNT] = "umount2",
    [CALL_PIVOT_ROOT] = "pivot_root",
    [CALL_CHROOT] = "chroot",
    [CALL_SETNS] = "setns",
    [CALL_SETHOSTNAME] = "sethostname",
    [CALL_CLOCK_SETTIME] = "clock_settime",
    [CALL_CLONE] = "clone",
    [CALL_UNSHARE] = "unshare",
    [CALL_CHMOD] = "chmod",
    [CALL_FCHMOD] = "fchmod",
    [CALL_FCHMODAT] = "fchmodat",
    [CALL_FCHMODAT2] = "fchmodat2",
    [CALL_SCHED_SETAFFINITY] = "sched_setaffinity",
    [CALL_SCHED_SETATTR] = "sched_setattr",
    [CALL_SCHED_SETPARAM] = "sched_setparam",
    [CALL_SCHED_SETSCHEDULER] = "sched_setscheduler",
    [CALL_PRLIMIT] = "prlimit64",
    [CALL_SETPRIORITY] = "setpriority",
    [CALL_IOPRIO_SET] = "ioprio_set",
    [CALL_OPEN] = "open",
    [CALL_OPENAT] = "openat",
    [CALL_CREAT] = "creat",
    [CALL_MKDIR] = "mkdir",
    [CALL_MKDIRAT] = "mkdirat",
    [CALL_MKNOD] = "mknod",
    [CALL_MKNODAT] = "mknodat",
    [CALL_SYMLINK] = "symlink",
    [CALL_SYMLINKAT] = "symlinkat",
    [CALL_LINK] = "link",
    [CALL_LINKAT] = "linkat",
    [CALL_UNLINK] = "unlink",
    [CALL_UNLINKAT] = "unlinkat",
    [CALL_RMDIR] = "rmdir",
    [CALL_TRUNCATE] = "truncate",
    [CALL_TRUNCATE64] = "truncate64",
    [CALL_CHOWN32] = "chown32",
    [CALL_LCHOWN32] = "lchown32",
    [CALL_FCHOWN32] = "fchown32",
    [CALL_UTIME] = "utime",
    [CALL_UTIMES] = "utimes",
    [CALL_FUTIMESAT] = "futimesat",
    [CALL_UTIMENSAT] = "utimensat",
    [CALL_UTIMENSAT64] = "utimensat_time64",
    [CALL_SETXATTR] = "setxattr",
    [CALL_LSETXATTR] = "lsetxattr",
    [CALL_FSETXATTR] = "fsetxattr",
    [CALL_SETXATTRAT] = "setxattrat",
    [CALL_REMOVEXATTR] = "removexattr",
    [CALL_LREMOVEXATTR] = "lremovexattr",
    [CALL_FREMOVEXATTR] = "fremovexattr",
    [CALL_REMOVEXATTRAT] = "removexattrat",
    [CALL_CHOWN] = "chown",
    [CALL_LCHOWN] = "lchown",
    [CALL_FCHOWN] = "fchown",
    [CALL_FCHOWNAT] = "fchownat",
    [CALL_CLOSE] = "close",
    [CALL_FSTAT] = "fstat",
    [CALL_NEWFSTATAT] = "newfstatat",
    [CALL_PRCTL] = "prctl",
    [CALL_GETXATTR] = "getxattr",
    [CALL_LGETXATTR] = "lgetxattr",
    [CALL_FGETXATTR] = "fgetxattr",
    [CALL_GETXATTRAT] = "getxattrat",
    [CALL_LANDLOCK_RESTRICT_SELF] = "landlock_restrict_self",
    [CALL_SETRLIMIT] = "setrlimit",
    [CALL_EXECVE] = "execve",
    [CALL_STAT] = "stat",
    [CALL_LSTAT] = "lstat",
    [CALL_STATX] = "statx",
    [CALL_ACCESS] = "access",
    [CALL_FACCESSAT] = "faccessat",
    [CALL_FACCESSAT2] = "faccessat2",
    [CALL_READLINK] = "readlink",
    [CALL_READLINKAT] = "readlinkat",
    [CALL_CHDIR] = "chdir",
    [CALL_KILL] = "kill",
    [CALL_SOCKET] = "",
    [CALL_SOCKETPAIR] = "",
};

/* Newer than some supported versions of libseccomp. From the kernel's own table, which all ABIs now share. */
static const char *const recent_names[NUMBER_LIMIT] = {
    [452] = "fchmodat2",
    [463] = "setxattrat",
    [464] = "getxattrat",
    [466] = "removexattrat",
};

static int shown_as(uint32_t abi, int number)
{
    unsigned packed_count;
    return notify_filter_identify(&(struct seccomp_data){ .nr = number, .arch = abi, .args = { UINT32_MAX } },
                                  &packed_count);
}

static int call_named(const char *name)
{
    for (int call = 0; name && call < NOTIFIED_CALL_COUNT; call++)
        if (names[call] && strcmp(names[call], name) == 0)
            return call;
    return -1;
}

static void every_number_means_the_call_that_it_is_taken_for(void **state)
{
    (void)state;
    for (int call = 0; call < NOTIFIED_CALL_COUNT; call++)
        if (!names[call])
            fail_msg("call %d of notify_filter.h needs a row in `names`", call);
    for (size_t i = 0; i < COUNT_OF(abis); i++) {
        for (int number = 0; number < NUMBER_LIMIT; number++) {
            AUTO_FREE char *known = seccomp_syscall_resolve_num_arch(abis[i], number);
            const char *name = known ? known : recent_names[number];
            int expected = call_named(name);
            /* A 32-bit program's struct stat has another layout, and those calls are left alone. */
            bool is_stat = expected == CALL_STAT || expected == CALL_LSTAT || expected == CALL_FSTAT;
            if (is_stat && !(abis[i] & __AUDIT_ARCH_64BIT))
                expected = -1;
            if (shown_as(abis[i], number) != expected)
                fail_msg("call %d of ABI %#x is %s, and is taken for %d", number, abis[i], name ? name : "unknown",
                         shown_as(abis[i], number));
        }
    }
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

/* So a call that is newly allowed, and has to do with files by its name, must be shown or be listed here. */
static void every_allowed_call_that_changes_a_file_is_shown(void **state)
{
    (void)state;
    static const char *const stems[] = { "open", "creat", "trunc", "mk",    "rm",   "link", "rename", "mod",
                                         "own",  "utime", "attr",  "alloc", "bind", "file", "handle" };
    static const char others[] =
        /* They take a descriptor that is open for writing. */
        "ftruncate ftruncate64 fallocate sendfile sendfile64 copy_file_range "
        /* They only read, or write out. */
        "listxattr llistxattr flistxattr listxattrat name_to_handle_at sync_file_range "
        "arm_sync_file_range "
        /* They concern no file. */
        "epoll_create epoll_create1 memfd_create timer_create timerfd_create landlock_create_ruleset pidfd_open "
        "inotify_rm_watch alarm arm_fadvise64_64 shutdown sched_getattr pkey_alloc mbind remap_file_pages";
    size_t shown = 0;
    for (const char *at = calls_allowed; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        char name[NAME_SIZE];
        (void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, " "), at);
        shown += call_named(name) >= 0;
        for (size_t i = 0; i < COUNT_OF(stems); i++)
            if (strstr(name, stems[i]) && call_named(name) < 0 && !has_word(others, name))
                fail_msg("%s is allowed, and never shown to the broker", name);
    }
    assert_true(shown >= 50);
}

/* Conditions take room, and so does each change of answer between one number and the next. */
static void the_longest_filters_fit(void **state)
{
    (void)state;
    for (enum machine machine = MACHINE_X86_64; machine <= MACHINE_AARCH64; machine++) {
        uint32_t seed = 1;
        for (int round = 0; round < 2000; round++) {
            struct notify_program program;
            struct notify_levels levels;
            for (size_t call = 0; call < NOTIFIED_CALL_COUNT; call++) {
                seed = seed * 1664525 + 1013904223;
                bool deviates = round > LEVEL_ALWAYS_SHOWN && (seed >> 16) % (2 + (unsigned)round % 16) == 0;
                levels.of[call] = (uint8_t)(round <= LEVEL_ALWAYS_SHOWN ? (unsigned)round
                                            : deviates                  ? seed >> 30
                                                                        : LEVEL_SHOWN);
            }
            notify_filter_write(&program, machine, &levels);
            assert_int_not_equal(program.length, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_means_the_call_that_it_is_taken_for),
        cmocka_unit_test(every_allowed_call_that_changes_a_file_is_shown),
        cmocka_unit_test(the_longest_filters_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
