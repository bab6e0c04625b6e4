#include "providers/native/init_process.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/kernel.h"
#include "os/linux/apparmor.h"
#include "os/linux/identity.h"
#include "os/linux/namespaces.h"
#include "os/linux/network_setup.h"
#include "os/linux/privileges.h"
#include "os/places.h"
#include "os/process.h"
#include "os/thread.h"
#include "protocol/guest.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CHILD_STACK_BYTES = 32 * 1024, THREAD_STACK_BYTES = 256 * 1024, ROOM_FOR_FDS = 256 };

/* Where this fails, the filter refuses user namespaces without a report: see os/linux/seccomp/reported_calls.h. */
static int forbid_namespaces(struct init_process *init)
{
    init->is_innermost = !init->nested && !init->private_root && user_namespaces_forbid() == 0;
    return 0;
}

/* Only a process of the new PID namespace can begin this mount. It shares the caller's descriptors so far. */
static int begin_proc(struct init_process *init)
{
    return init->proc_context = fsopen("proc", FSOPEN_CLOEXEC);
}

static int detach_from_caller(struct init_process *init)
{
    (void)init;
    return unshare(CLONE_FILES) < 0 || setsid() < 0 ? -1 : chdir("/");
}

/* Where this fails, the guest is told to do what it can instead. */
static int choose_pids(struct init_process *init)
{
    init->pids_chosen = pids_start_anywhere() == 0;
    return 0;
}

/* By far the slowest namespace, so it is made here, while the root is being built. */
static int make_network(struct init_process *init)
{
    if (!init->own_network)
        return 0;
    if (unshare(CLONE_NEWNET) < 0)
        return -1;
    (void)network_open_low_ports(); /* for the name server of a gate on standby, which is optional */
    return loopback_raise();
}

static int drop_privileges(struct init_process *init)
{
    if (init->private_root) {
        uint64_t passed = CAPABILITIES_OF_ROOT;
        passed |= CAPABILITIES_OF_GUEST;
        passed |= CAPABILITIES_OF_SET_UP;
        return identity_pass_on_capabilities(passed) < 0 ? -1 : identity_bound_capabilities(CAPABILITIES_OF_ROOT);
    }
    return init->guest_changes_user && keep_right_to_change_user() < 0 ? -1 : empty_bounding_set();
}

/* The filter refuses namespaces too, so only without one does all depend on this. */
static int leave_profile(struct init_process *init)
{
    (void)init;
    return !apparmor_in_own_profile() || apparmor_leave_profile() == 0 || kernel_has_syscall_filters() ? 0 : -1;
}

static int start_guest(struct init_process *init)
{
    char done[] = { init->pids_chosen ? 'p' : '-', init->is_innermost ? 'u' : '-', init->private_root ? 'r' : '-',
                    '\0' };
    char *const argv[] = { "cordon-guest", "native", init->uid, init->gid, done, NULL };
    char *const plain_argv[] = { argv[0], NULL };
    int program = fcntl(init->guest_program, F_DUPFD_CLOEXEC, GUEST_CHANNEL_FD + 1);
    if (program < 0 || dup2(init->guest_channel, GUEST_CHANNEL_FD) < 0 || fcntl(GUEST_CHANNEL_FD, F_SETFD, 0) < 0)
        return -1;
    const int kept[] = { GUEST_CHANNEL_FD, program };
    close_all_but(kept, COUNT_OF(kept));
    return (int)syscall(SYS_execveat, program, "", init->nested ? plain_argv : argv, argv + 5, AT_EMPTY_PATH);
}

/* Between clone and exec: no allocation, locks or stdio. */
static const struct {
    const char *action;
    int (*run)(struct init_process *init);
} steps[] = {
    { "forbid namespaces", forbid_namespaces }, /* before the builder can take the host's /proc away */
    { "mount", begin_proc },                    /* init_process_wait_for_namespaces returns after it */
    { "leave the caller", detach_from_caller },
    { "choose the process ids", choose_pids },
    { "make a network", make_network },
    { "drop privileges", drop_privileges }, /* after the network, which needs them; the exec takes the rest */
    { "leave the AppArmor profile", leave_profile },
    { "start Cordon inside the sandbox", start_guest },
};

static int run_child(void *argument)
{
    struct init_process *init = argument;
    for (size_t i = 0; i < COUNT_OF(steps) && !init->failed_action; i++) {
        if (steps[i].run(init) < 0) {
            init->cause = errno;
            init->failed_action = steps[i].action;
        }
        if (steps[i].run == begin_proc)
            sem_post(&init->exists);
    }
    return 1;
}

static void *run_thread(void *argument)
{
    struct init_process *init = argument;
    int flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP | CLONE_VM |
                CLONE_VFORK | CLONE_FILES;
    if (clone(run_child, init->stack + CHILD_STACK_BYTES, flags | CLONE_PARENT_SETTID, init, &init->pid) < 0)
        init->cause = errno;
    sem_post(&init->exists);
    return NULL;
}

static int open_channel_and_guest(struct init_process *init, cordon_error *error)
{
    char program[PATH_MAX];
    int ends[2];
    int status = place_program(GUEST_PROGRAM, program, error);
    if (status < 0)
        return status;
    if ((init->guest_program = open(program, O_PATH | O_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "prepare '%s'", program);
    /* Once it is shared, the table of descriptors can only grow after a wait of many milliseconds. */
    AUTO_CLOSE int high_fd = fcntl(ends[0], F_DUPFD_CLOEXEC, ROOM_FOR_FDS - 1);
    init->channel = ends[0];
    init->guest_channel = ends[1];
    return 0;
}

struct init_process *init_process_start(bool own_network, bool nested, bool private_root, cordon_error *error)
{
    struct init_process *init = malloc(sizeof(*init) + CHILD_STACK_BYTES);
    if (!init) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *init = (struct init_process){ own_network,
                                   nested,
                                   private_root,
                                   .channel = -1,
                                   .pidfd = -1,
                                   .proc_context = -1,
                                   .mounts = -1,
                                   .tmpfs = -1,
                                   .root_copy = -1,
                                   .joined = true,
                                   .guest_program = -1,
                                   .guest_channel = -1,
                                   .guest_changes_user = geteuid() == 0 };
    text_print(init->uid, sizeof(init->uid), "%u", geteuid());
    text_print(init->gid, sizeof(init->gid), "%u", getegid());
    sem_init(&init->exists, 0, 0);
    if (open_channel_and_guest(init, error) < 0 ||
        thread_start_beside(&init->thread, THREAD_STACK_BYTES, run_thread, init, error) < 0) {
        init_process_destroy(init);
        return NULL;
    }
    init->joined = false;
    return init;
}

int init_process_fail(const char *action, int cause, cordon_error *error)
{
    if (cause == ENOSYS)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "cannot %s: the mount calls of Linux 5.12 are missing or filtered; install bubblewrap", action);
    if (cause == EPERM || cause == EACCES || cause == ENOSPC)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot %s in a user namespace (%s); %s", action, strerror(cause),
                    user_namespace_remedy(cause));
    errno = cause;
    return fail_errno(error, "%s", action);
}

static void join(struct init_process *init)
{
    if (!init->joined)
        pthread_join(init->thread, NULL);
    init->joined = true;
    close_fd(&init->guest_program);
    close_fd(&init->guest_channel);
}

int init_process_wait_for_exec(struct init_process *init, cordon_error *error)
{
    join(init);
    if (init->failed_action)
        return init_process_fail(init->failed_action, init->cause, error);
    errno = init->cause;
    if (init->cause == EAGAIN || init->cause == ENOMEM)
        return fail_errno(error, "start the sandbox");
    if (init->cause)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot make a user namespace (%s); %s", strerror(init->cause),
                    user_namespace_remedy(init->cause));
    return 0;
}

/* The child cannot be reaped by anyone else before its exec, and after that it lives until its channel closes. */
static void await_pidfd(struct init_process *init)
{
    while (sem_wait(&init->exists) < 0)
        continue;
    if (init->pid > 0)
        init->pidfd = process_open(init->pid);
}

int init_process_wait_for_namespaces(struct init_process *init, cordon_error *error)
{
    await_pidfd(init);
    if (init->proc_context < 0)
        return init_process_wait_for_exec(init, error);
    return init->pidfd < 0 ? init_process_fail("watch the sandbox's first process", errno, error) : 0;
}

void init_process_kill(struct init_process *init)
{
    if (init->pidfd >= 0)
        process_signal(init->pidfd, SIGKILL);
}

void init_process_destroy(struct init_process *init)
{
    if (!init)
        return;
    join(init);
    siginfo_t info;
    /* Without a pidfd no command has run, and the closed channel ends the guest. */
    close_fd(&init->channel);
    init_process_kill(init);
    /* ECHILD is fine: the host program may reap all its children itself. */
    while (init->pid > 0 &&
           waitid(init->pidfd >= 0 ? P_PIDFD : P_PID, (id_t)(init->pidfd >= 0 ? init->pidfd : init->pid), &info,
                  WEXITED | __WALL) < 0 &&
           errno == EINTR)
        continue;
    close_fd(&init->pidfd);
    close_fd(&init->proc_context);
    close_fd(&init->mounts);
    close_fd(&init->tmpfs);
    close_fd(&init->root_copy);
    sem_destroy(&init->exists);
    free(init);
}
