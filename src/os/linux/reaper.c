#include "os/reaper.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/process.h"
#include "os/wakeup.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum { CHILD_LIST_MAX_BYTES = 1 << 24, KILL_RETRY_NS = 10 * 1000 * 1000 };

static sigset_t sigchld_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

/* Returns whether any child is left. */
static bool reap(struct reaper *reaper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0)
        reaper->changed(reaper->owner, pid, status);
    return pid == 0;
}

static void on_signal(void *owner, short revents)
{
    struct reaper *reaper = owner;
    (void)revents;
    if (wakeup_read_signal(reaper->watch.fd))
        reap(reaper);
}

int reaper_start(struct reaper *reaper, struct loop *loop, cordon_error *error)
{
    sigset_t set = sigchld_set();
    int fd = wakeup_open_signals(&set);
    reaper->adopts = getpid() == 1 || process_can_adopt_orphans();
    if (fd < 0 || (getpid() != 1 && reaper->adopts && process_adopt_orphans() < 0))
        return fail_errno(error, "watch for children");
    reaper->watch = (struct watch){ .ready = on_signal, .owner = reaper };
    watch_set(loop, &reaper->watch, fd, POLLIN);
    return 0;
}

bool reaper_has_any(struct reaper *reaper)
{
    siginfo_t info;
    if (!reaper->adopts && reaper->group > 1 && kill(-reaper->group, 0) == 0)
        return true;
    reaper->group = 0; /* its number may now be given to another */
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* An unreaped child's pid cannot be reused, so this never hits another process. */
static void kill_child(pid_t pid)
{
    if (pid <= 1)
        return;
    kill(pid, SIGKILL);
    kill(-pid, SIGKILL); /* the group that it leads, if any, which a forking tree cannot outrun */
}

static void kill_children_by_scan(void)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, "/proc");
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        siginfo_t info;
        if (pid > 0 && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
            kill_child(pid);
    }
}

static void kill_children(void)
{
    AUTO(buffer_free) struct buffer list = { 0 };
    if (file_read(AT_FDCWD, "/proc/thread-self/children", CHILD_LIST_MAX_BYTES, &list) < 0) {
        kill_children_by_scan();
        return;
    }
    for (char *at = list.data, *end; *at; at = end + (*end != '\0'))
        kill_child((pid_t)strtol(at, &end, 10));
}

void reaper_end_all(struct reaper *reaper)
{
    sigset_t set = sigchld_set();
    if (!reaper->adopts && reaper->group > 1)
        kill(-reaper->group, SIGKILL);
    while (reap(reaper)) {
        /* Only the first process of a namespace may do this: for any other it means all of the user's processes. */
        if (getpid() == 1)
            kill(-1, SIGKILL);
        else
            kill_children(); /* their own children come to this subreaper, for the next round */
        sigtimedwait(&set, NULL, &(struct timespec){ .tv_nsec = KILL_RETRY_NS });
    }
}
