#include "network/splicer.h"

#include "base/scope.h"
#include "os/helper.h"
#include "os/program.h"
#include "os/wait.h"

#include <fcntl.h>
#include <signal.h>

static void on_report(void *owner, short revents)
{
    struct splicer *splicer = owner;
    struct splicer_report report;
    (void)revents;
    ssize_t got = read(splicer->reports.fd, &report, sizeof(report));
    if (got < 0 && errno == EINTR)
        return;
    if (got != sizeof(report))
        report = (struct splicer_report){ .done = true, .failed = true };
    splicer->reported(splicer->owner, &report);
}

bool splicer_start(struct splicer *splicer, struct loop *loop, int inside, int outside)
{
    int ends[2];
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    const int fds[SPLICER_FD_COUNT] = { -1, [SPLICER_REPORTS] = writing, -1, [SPLICER_INSIDE] = inside, outside };
    const struct helper helper = { "cordon-splicer", .fds = fds, .fd_count = COUNT_OF(fds),
                                   .clears_environment = true };
    if (helper_start(&helper, &pid, NULL) < 0)
        return false;
    splicer->pid = pid;
    splicer->reports = (struct watch){ .ready = on_report, .owner = splicer };
    watch_set(loop, &splicer->reports, take_fd(&reading), POLLIN);
    return true;
}

void splicer_stop(struct splicer *splicer)
{
    if (!splicer->pid)
        return;
    AUTO_CLOSE int reports = splicer->reports.fd;
    watch_stop(&splicer->reports);
    /* One that has ended may have been reaped by the host program, and its pid given to another. */
    if (!wait_ready(reports, POLLHUP, 0))
        kill(splicer->pid, SIGKILL);
    program_wait(splicer->pid);
    splicer->pid = 0;
}
