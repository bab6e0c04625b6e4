#include "os/linux/namespaces.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Just below the largest and the default pid_max. */
enum { MANY_PIDS = 4000000, FEW_PIDS = 32000 };
enum { SKIP_STACK_BYTES = 4096, SKIP_MAX_MS = 40 };

static bool setting_is(const char *path, const char *value)
{
    char text[32];
    return file_read_line(AT_FDCWD, path, text, sizeof(text)) == 0 && strcmp(text, value) == 0;
}

bool user_namespaces_are_restricted(void)
{
    return setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1");
}

const char *user_namespace_remedy(int cause)
{
    if (user_namespaces_are_restricted())
        return "AppArmor restricts user namespaces here: install Cordon's package, or load its AppArmor profile";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return "user namespaces are switched off: sysctl kernel.unprivileged_userns_clone=1";
    if (cause == ENOSPC || cause == EUSERS || setting_is("/proc/sys/user/max_user_namespaces", "0"))
        return "no more namespaces may be made: raise the sysctl user.max_user_namespaces";
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return "a seccomp filter, such as a container's default one, forbids user namespaces or mounts in them: start "
               "the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined";
    if (cause == EINVAL)
        return "this kernel was built without user namespaces";
    return "a security module or a chroot forbids user namespaces, or mounts in them: allow them for cordon";
}

int user_namespaces_forbid(void)
{
    return file_write_text(AT_FDCWD, "/proc/sys/user/max_user_namespaces", "0");
}

pid_t clone_quietly(unsigned long flags, int *pidfd)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = (pid_t)syscall(SYS_clone, flags | (pidfd ? CLONE_PIDFD : 0), NULL, pidfd, NULL, NULL);
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

int namespace_holder_start(struct namespace_holder *holder)
{
    int ends[2];
    *holder = (struct namespace_holder){ .pid = -1, .pipe = -1 };
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int reader = ends[0];
    holder->pipe = ends[1];
    if ((holder->pid = clone_quietly(CLONE_NEWUSER, NULL)) == 0) {
        char byte;
        close_all_but(&reader, 1);
        _exit((int)read(reader, &byte, 1));
    }
    text_print(holder->path, sizeof(holder->path), "/proc/%d/ns/user", holder->pid);
    return holder->pid < 0 ? -1 : 0;
}

void namespace_holder_end(struct namespace_holder *holder)
{
    int cause = errno;
    if (holder->pid > 0 && kill(holder->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, __WALL));
    close_fd(&holder->pipe);
    errno = cause;
}

/* No secret, so the clock will do where the kernel gives nothing. */
static uint64_t some_number(void)
{
    uint64_t number;
    return syscall(SYS_getrandom, &number, sizeof(number), GRND_NONBLOCK) < 0 ? clock_now_us() : number;
}

static int set_last_pid(uint64_t pid)
{
    char digits[DECIMAL_SIZE];
    return file_write_text(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", text_decimal(pid, digits));
}

int pids_start_anywhere(void)
{
    uint64_t number = some_number();
    return set_last_pid(number % MANY_PIDS) == 0 ? 0 : set_last_pid(number % FEW_PIDS);
}

static int do_nothing(void *argument)
{
    (void)argument;
    return 0;
}

/* With nowhere to put its pidfd, a clone fails just after it has taken an id, which is quicker than starting a process.
 * A kernel without pidfds does start one. */
void pids_skip_some(uint64_t most)
{
    _Alignas(16) char stack[SKIP_STACK_BYTES];
    int flags = CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_FS | CLONE_PIDFD | SIGCHLD;
    uint64_t end_ms = clock_now_ms() + SKIP_MAX_MS;
    for (uint64_t left = some_number() % most; left > 0 && clock_now_ms() < end_ms; left--) {
        pid_t pid = clone(do_nothing, stack + sizeof(stack), flags, NULL, NULL);
        if (pid > 0)
            waitpid(pid, NULL, 0);
        else if (errno == EINVAL && (flags & CLONE_PIDFD))
            flags &= ~CLONE_PIDFD;
        else if (errno != EFAULT)
            return;
    }
}
