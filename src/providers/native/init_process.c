#include "providers/native/init_process.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/apparmor.h"
#include "os/linux/descriptors.h"
#include "os/linux/namespaces.h"
#include "os/linux/network_setup.h"
#include "os/linux/privileges.h"
#include "os/linux/seccomp/seccomp.h"
#include "os/places.h"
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

/* Only a process of the new PID namespace can begin this mount. It shares the caller's descriptors so far. */
static int begin_proc(struct hull *hull)
{
    return hull->proc_context = fsopen("proc", FSOPEN_CLOEXEC);
}

static int leave_caller(struct hull *hull)
{
    (void)hull;
    return unshare(CLONE_FILES) < 0 || setsid() < 0 ? -1 : chdir("/");
}

/* Where this fails, the guest is told to do what it can instead. */
static int choose_pids(struct hull *hull)
{
    hull->pids_chosen = pids_start_anywhere() == 0;
    return 0;
}

/* By far the slowest namespace, so it is made here, while the root is being built. */
static int make_network(struct hull *hull)
{
    if (!hull->own_network)
        return 0;
    return unshare(CLONE_NEWNET) < 0 ? -1 : loopback_raise();
}

static int drop_privileges(struct hull *hull)
{
    return hull->guest_changes_user && keep_right_to_change_user() < 0 ? -1 : empty_bounding_set();
}

/* The filter refuses namespaces too, so only without one does all depend on this. */
static int leave_profile(struct hull *hull)
{
    (void)hull;
    return !apparmor_in_own_profile() || apparmor_leave_profile() == 0 || seccomp_available() ? 0 : -1;
}

static int start_guest(struct hull *hull)
{
    char *const argv[] = { "cordon-guest", "native", hull->uid, hull->gid, hull->pids_chosen ? "pids" : NULL, NULL };
    int program = fcntl(hull->guest_program, F_DUPFD_CLOEXEC, GUEST_CHANNEL_FD + 1);
    if (program < 0 || dup2(hull->guest_channel, GUEST_CHANNEL_FD) < 0 || fcntl(GUEST_CHANNEL_FD, F_SETFD, 0) < 0)
        return -1;
    const int kept[] = { GUEST_CHANNEL_FD, program };
    close_all_but(kept, COUNT_OF(kept));
    return (int)syscall(SYS_execveat, program, "", argv, argv + 5, AT_EMPTY_PATH);
}

/* Between clone and exec: no allocation, locks or stdio. */
static const struct {
    const char *action;
    int (*run)(struct hull *hull);
} steps[] = {
    { "mount", begin_proc }, /* first: hull_await returns after it */
    { "leave the caller", leave_caller },
    { "choose the process ids", choose_pids },
    { "make a network", make_network },
    { "drop privileges", drop_privileges }, /* after the network, which needs them; the exec takes the rest */
    { "leave the AppArmor profile", leave_profile },
    { "start the guest", start_guest },
};

static int run_child(void *argument)
{
    struct hull *hull = argument;
    for (size_t i = 0; i < COUNT_OF(steps) && !hull->failed_action; i++) {
        if (steps[i].run(hull) < 0) {
            hull->cause = errno;
            hull->failed_action = steps[i].action;
        }
        if (i == 0)
            sem_post(&hull->exists);
    }
    return 1;
}

static void *run_thread(void *argument)
{
    struct hull *hull = argument;
    int flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP | CLONE_VM |
                CLONE_VFORK | CLONE_FILES;
    if (clone(run_child, hull->stack + CHILD_STACK_BYTES, flags | CLONE_PARENT_SETTID, hull, &hull->pid) < 0)
        hull->cause = errno;
    sem_post(&hull->exists);
    return NULL;
}

static int open_channel_and_guest(struct hull *hull, cordon_error *error)
{
    char program[PATH_MAX];
    int ends[2];
    int status = place_program(GUEST_PROGRAM, program, error);
    if (status < 0)
        return status;
    if ((hull->guest_program = open(program, O_PATH | O_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "prepare '%s'", program);
    /* Once it is shared, the table of descriptors can only grow after a wait of many milliseconds. */
    AUTO_CLOSE int far = fcntl(ends[0], F_DUPFD_CLOEXEC, ROOM_FOR_FDS - 1);
    hull->channel = ends[0];
    hull->guest_channel = ends[1];
    return 0;
}

struct hull *hull_begin(bool own_network, cordon_error *error)
{
    struct hull *hull = malloc(sizeof(*hull) + CHILD_STACK_BYTES);
    if (!hull) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *hull = (struct hull){ own_network,         .channel = -1,       .pidfd = -1,
                           .proc_context = -1,  .mounts = -1,        .joined = true,
                           .guest_program = -1, .guest_channel = -1, .guest_changes_user = geteuid() == 0 };
    text_print(hull->uid, sizeof(hull->uid), "%u", geteuid());
    text_print(hull->gid, sizeof(hull->gid), "%u", getegid());
    sem_init(&hull->exists, 0, 0);
    if (open_channel_and_guest(hull, error) < 0 ||
        thread_start_beside(&hull->thread, THREAD_STACK_BYTES, run_thread, hull, error) < 0) {
        hull_destroy(hull);
        return NULL;
    }
    hull->joined = false;
    return hull;
}

int fail_in_namespace(const char *action, int cause, cordon_error *error)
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

static void join(struct hull *hull)
{
    if (!hull->joined)
        pthread_join(hull->thread, NULL);
    hull->joined = true;
    close_fd(&hull->guest_program);
    close_fd(&hull->guest_channel);
}

int hull_finish(struct hull *hull, cordon_error *error)
{
    join(hull);
    if (hull->failed_action)
        return fail_in_namespace(hull->failed_action, hull->cause, error);
    errno = hull->cause;
    if (hull->cause == EAGAIN || hull->cause == ENOMEM)
        return fail_errno(error, "start the sandbox");
    if (hull->cause)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot make a user namespace (%s); %s", strerror(hull->cause),
                    user_namespace_remedy(hull->cause));
    return 0;
}

/* The child cannot be reaped by anyone else before its exec, and after that it lives until its channel closes. */
static void await_pidfd(struct hull *hull)
{
    while (sem_wait(&hull->exists) < 0)
        continue;
    if (hull->pid > 0)
        hull->pidfd = (int)syscall(SYS_pidfd_open, hull->pid, 0);
}

int hull_await(struct hull *hull, cordon_error *error)
{
    await_pidfd(hull);
    if (hull->proc_context < 0)
        return hull_finish(hull, error);
    return hull->pidfd < 0 ? fail_in_namespace("watch the guest", errno, error) : 0;
}

void hull_kill(struct hull *hull)
{
    if (hull->pidfd >= 0)
        syscall(SYS_pidfd_send_signal, hull->pidfd, SIGKILL, NULL, 0);
}

void hull_destroy(struct hull *hull)
{
    if (!hull)
        return;
    join(hull);
    siginfo_t info;
    /* Without a pidfd no command has run, and the closed channel ends the guest. */
    close_fd(&hull->channel);
    hull_kill(hull);
    /* ECHILD is fine: the host program may reap all its children itself. */
    while (hull->pid > 0 &&
           waitid(hull->pidfd >= 0 ? P_PIDFD : P_PID, (id_t)(hull->pidfd >= 0 ? hull->pidfd : hull->pid), &info,
                  WEXITED | __WALL) < 0 &&
           errno == EINTR)
        continue;
    close_fd(&hull->pidfd);
    close_fd(&hull->proc_context);
    close_fd(&hull->mounts);
    sem_destroy(&hull->exists);
    free(hull);
}
