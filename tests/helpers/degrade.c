/* degrade FAULT... -- COMMAND [ARG...]
 * Runs a command as if on a poorer host. Each fault lives in a seccomp filter or a mount namespace of the command's
 * own, so the real host is not changed. */
#include "base/scope.h"

#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { EXIT_HELPER_FAILED = 99 };

static long must(long result, const char *action)
{
    if (result < 0)
        err(EXIT_HELPER_FAILED, "%s", action);
    return result;
}

/* Fails a call whose argument passes a BPF comparison with `value`. */
static void refuse_when(unsigned call, unsigned argument, uint16_t comparison, unsigned value, unsigned cause)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t)),
        BPF_JUMP(BPF_JMP | comparison | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | cause),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (geteuid() != 0)
        must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
    must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ COUNT_OF(code), code }),
         "load a filter");
}

static void refuse_call(unsigned call, unsigned cause)
{
    refuse_when(call, 0, BPF_JGE, 0, cause);
}

/* A filter cannot read clone3's flags, so it is made to look absent, as container engines do. */
static void refuse_namespaces(unsigned kinds, unsigned cause)
{
    refuse_when(SYS_clone, 0, BPF_JSET, kinds, cause);
    refuse_when(SYS_unshare, 0, BPF_JSET, kinds, cause);
    refuse_call(SYS_clone3, ENOSYS);
}

static void write_own(const char *path, const char *text)
{
    int fd = (int)must(open(path, O_WRONLY | O_CLOEXEC), path);
    must(write(fd, text, strlen(text)), path);
    close(fd);
}

static void own_mounts(void)
{
    char uid_map[64];
    char gid_map[64];
    snprintf(uid_map, sizeof(uid_map), "%u %u 1", geteuid(), geteuid());
    snprintf(gid_map, sizeof(gid_map), "%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWNS) < 0) {
        must(unshare(CLONE_NEWUSER | CLONE_NEWNS), "make a mount namespace");
        write_own("/proc/self/setgroups", "deny");
        write_own("/proc/self/uid_map", uid_map);
        write_own("/proc/self/gid_map", gid_map);
    }
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "detach the mounts from the host's");
}

static void bind_over(const char *source, const char *target)
{
    own_mounts();
    must(mount(source, target, NULL, MS_BIND | MS_REC, NULL), target);
}

static void make_read_only(const char *path)
{
    struct mount_attr attributes = { .attr_set = MOUNT_ATTR_RDONLY };
    bind_over(path, path);
    must(syscall(SYS_mount_setattr, AT_FDCWD, path, AT_RECURSIVE, &attributes, sizeof(attributes)), path);
}

/* Leaves a process that keeps our descriptors open for as long as the command runs. */
static void stay_behind(void)
{
    struct pollfd command = { .fd = (int)must(syscall(SYS_pidfd_open, getpid(), 0), "watch"), .events = POLLIN };
    if (must(fork(), "fork") > 0) {
        must(wait(NULL), "wait");
        return;
    }
    if (must(fork(), "fork") == 0 && setsid() >= 0 && close_range(STDIN_FILENO, STDERR_FILENO, 0) == 0)
        poll(&command, 1, -1);
    _exit(0);
}

/* The sysctl's way of saying no. */
static void no_user_namespaces(char **args)
{
    (void)args;
    refuse_namespaces(CLONE_NEWUSER, ENOSPC);
}

/* A default container's. */
static void no_namespaces(char **args)
{
    (void)args;
    refuse_namespaces(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS, EPERM);
}

/* As under Ubuntu's AppArmor restriction: the namespace is granted, and is of no use. */
static void no_mounts(char **args)
{
    const unsigned calls[] = { SYS_mount, SYS_fsopen, SYS_move_mount, SYS_mount_setattr, SYS_pivot_root };
    (void)args;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        refuse_call(calls[i], EPERM);
    refuse_when(SYS_open_tree, 2, BPF_JSET, OPEN_TREE_CLONE, EPERM);
}

/* A filter cannot read a file system's name, but only an overlay is given a flag. */
static void no_overlay(char **args)
{
    (void)args;
    refuse_when(SYS_fsconfig, 1, BPF_JEQ, FSCONFIG_SET_FLAG, EINVAL);
}

static void no_landlock(char **args)
{
    (void)args;
    refuse_call(SYS_landlock_create_ruleset, ENOSYS);
}

/* No further filter can be loaded, so this one goes last. */
static void no_seccomp(char **args)
{
    (void)args;
    refuse_when(SYS_prctl, 0, BPF_JEQ, PR_GET_SECCOMP, EINVAL);
    refuse_when(SYS_prctl, 0, BPF_JEQ, PR_SET_SECCOMP, EINVAL);
    refuse_call(SYS_seccomp, ENOSYS);
}

/* As where something further out has the one listener. */
static void no_listener(char **args)
{
    (void)args;
    refuse_when(SYS_seccomp, 1, BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, EBUSY);
}

/* As under WSL2's mirrored networking: a filter further out has a listener, and the kernel allows no second one. */
static void held_listener(char **args)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    (void)args;
    if (geteuid() != 0)
        must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
    must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                 &(struct sock_fprog){ 1, &allow }),
         "listen");
    stay_behind();
}

/* As under Docker 20.10's filter. */
static void no_process_vm(char **args)
{
    (void)args;
    refuse_call(SYS_process_vm_readv, EPERM);
    refuse_call(SYS_process_vm_writev, EPERM);
}

/* As under Docker's filter, for a container without CAP_SYS_PTRACE. */
static void no_pidfd_getfd(char **args)
{
    (void)args;
    refuse_call(SYS_pidfd_getfd, EPERM);
}

static void no_cgroups(char **args)
{
    (void)args;
    make_read_only("/sys/fs/cgroup");
}

/* With any part of /proc covered, the kernel lets no user namespace mount a fresh one. */
static void masked_proc(char **args)
{
    (void)args;
    bind_over("/dev/null", "/proc/version");
    make_read_only("/proc/sys");
}

static void bind_folder(char **args)
{
    bind_over(args[0], args[1]);
}

/* A file system whose server never answers: whoever looks at it hangs. */
static void dead_mount(char **args)
{
    char options[96];
    own_mounts();
    int fuse = (int)must(open("/dev/fuse", O_RDWR | O_CLOEXEC), "/dev/fuse");
    snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fuse);
    must(mount("dead", args[0], "fuse", MS_NOSUID | MS_NODEV, options), args[0]);
    stay_behind();
}

static const struct fault {
    const char *name;
    int argument_count;
    void (*apply)(char **args);
} faults[] = {
    { "no-user-namespaces", 0, no_user_namespaces },
    { "no-namespaces", 0, no_namespaces },
    { "no-mounts", 0, no_mounts },
    { "no-overlay", 0, no_overlay },
    { "no-landlock", 0, no_landlock },
    { "no-seccomp", 0, no_seccomp },
    { "no-listener", 0, no_listener },
    { "held-listener", 0, held_listener },
    { "no-process-vm", 0, no_process_vm },
    { "no-pidfd-getfd", 0, no_pidfd_getfd },
    { "no-cgroups", 0, no_cgroups },
    { "masked-proc", 0, masked_proc },
    { "bind", 2, bind_folder },
    { "dead-mount", 1, dead_mount },
};

static const struct fault *find_fault(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (strcmp(faults[i].name, name) == 0)
            return &faults[i];
    errx(EXIT_HELPER_FAILED, "no fault is named %s", name);
}

int main(int argc, char **argv)
{
    int at = 1;
    while (at < argc && strcmp(argv[at], "--") != 0) {
        const struct fault *fault = find_fault(argv[at++]);
        if (at + fault->argument_count < argc)
            fault->apply(argv + at);
        at += fault->argument_count;
    }
    if (at + 1 >= argc)
        errx(EXIT_HELPER_FAILED, "usage: degrade FAULT... -- COMMAND [ARG...]");
    execvp(argv[at + 1], argv + at + 1);
    err(EXIT_HELPER_FAILED, "run %s", argv[at + 1]);
}
