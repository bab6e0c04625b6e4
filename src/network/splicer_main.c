/* cordon-splicer: relays one connection by splicing, for the gate. See network/splicer.h. */
#include "network/socket_relay.h"
#include "network/splicer.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/hardening.h"
#include "os/helper.h"

#include <signal.h>
#include <unistd.h>

static struct socket_relay relay;
static struct splicer_report report;

static void on_done(void *owner, bool failed)
{
    (void)owner;
    socket_relay_stop(&relay);
    report.done = true;
    report.failed = failed;
}

static void on_keeper_gone(void *owner, short revents)
{
    (void)revents;
    on_done(owner, true);
}

int splicer_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    static struct loop loop;
    static struct socket_relay_pool pool = { .loop = &loop, .splices = true };
    static struct watch keeper = { .ready = on_keeper_gone };
    if (set_nonblocking(SPLICER_INSIDE) < 0 || set_nonblocking(SPLICER_OUTSIDE) < 0)
        return 1;
    (void)signal(SIGPIPE, SIG_IGN);
    hardening_drop_privileges(HARDEN_ALL);
    hardening_filter_system_calls();
    watch_set(&loop, &keeper, SPLICER_REPORTS, POLLHUP);
    relay.done = on_done;
    if (socket_relay_start(&relay, &pool, SPLICER_INSIDE, SPLICER_OUTSIDE, NULL) < 0)
        return 1;
    for (uint64_t next_report_ms = 0; !report.done;) {
        if (loop_turn(&loop, NULL) < 0)
            return 1;
        if (!report.done && report.outward_ended == relay.outward.ended && clock_now_ms() < next_report_ms)
            continue;
        report.outward_ended = relay.outward.ended;
        report.bytes_moved = pool.bytes_moved;
        pool.bytes_moved = 0;
        next_report_ms = clock_now_ms() + SPLICER_REPORT_MS;
        if (write_all(SPLICER_REPORTS, &report, sizeof(report)) < 0)
            return 1;
    }
    return 0;
}
