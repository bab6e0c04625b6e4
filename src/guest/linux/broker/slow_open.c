#include "guest/linux/broker/slow_open.h"

#include "base/scope.h"
#include "guest/linux/broker/context.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/calls/caller.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

enum { LOOK_EVERY_US = 20 * 1000 };

static void wake(int signal_number)
{
    (void)signal_number;
}

/* No signal reaches a caller whose call the guest has received, so this looks for one from time to time. Another thread
 * may be about to take it, which a second look shows. */
static int open_and_answer(const struct notification *call, int file, int flags)
{
    const struct timeval interval = { .tv_usec = LOOK_EVERY_US };
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    if (sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake }, NULL) < 0 ||
        setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL) < 0)
        return errno;
    for (int earlier = 0;;) {
        sigprocmask(SIG_UNBLOCK, &alarm, NULL);
        AUTO_CLOSE int fd = descriptor_reopen(file, flags & ~(O_CREAT | O_EXCL | O_TRUNC | O_NOFOLLOW));
        int cause = errno;
        sigprocmask(SIG_BLOCK, &alarm, NULL);
        if (fd >= 0)
            return notify_return_fd(call, fd, flags & O_CLOEXEC) < 0 ? errno : 0;
        if (cause != EINTR || !notify_is_waiting(call))
            return cause;
        int interruption = caller_interruption(call);
        if (interruption && earlier)
            return interruption;
        earlier = interruption;
    }
}

struct slow_open {
    const struct notification *call;
    int file, flags;
};

static long start_child(void *argument)
{
    const struct slow_open *slow = argument;
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    const int kept[] = { slow->file, notify_listener_fd(slow->call) };
    caller_forget_all();
    close_all_but(kept, COUNT_OF(kept));
    int cause = open_and_answer(slow->call, slow->file, slow->flags);
    if (cause)
        notify_return(slow->call, cause);
    _exit(0);
}

int slow_open_start(const struct notification *call, struct target *target, int flags)
{
    struct slow_open slow = { call, target_file(target), flags };
    return slow.file < 0 || nested_rules_run(call, start_child, &slow) < 0 ? errno : ANSWER_GIVEN;
}
