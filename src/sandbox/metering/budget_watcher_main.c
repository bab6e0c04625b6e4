/* cordon-meter: watches a one-shot run's budgets for a keeper that may be suspended. See
 * sandbox/metering/budget_watcher.h. */
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/linux/cgroup/controls.h"
#include "os/linux/cgroup/subtree.h"
#include "sandbox/metering/budget_watcher.h"
#include "sandbox/metering/energy.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { SHORTEST_WAIT_MS = 10, LONGEST_WAIT_MS = 60 * 1000 };

struct meter {
    struct branch branch;
    uint64_t limit_ms;
    struct energy *energy; /* or NULL */
    uint64_t wait_ms;
};

/* While the keeper runs, its own count is the one that holds. */
static bool keeper_runs(void)
{
    char path[32];
    char status[512];
    text_print(path, sizeof(path), "/proc/%d/stat", getppid());
    const char *name_end = file_read_line(AT_FDCWD, path, status, sizeof(status)) < 0 ? NULL : strrchr(status, ')');
    return name_end && !text_after(name_end, ") T") && !text_after(name_end, ") t");
}

static void look_again_within(struct meter *meter, uint64_t wait_ms)
{
    if (wait_ms < meter->wait_ms)
        meter->wait_ms = wait_ms > SHORTEST_WAIT_MS ? wait_ms : SHORTEST_WAIT_MS;
}

/* Returns the outcome for a budget that is spent, and otherwise OUTCOME_EXITED. */
static enum outcome look(struct meter *meter)
{
    struct usage usage = USAGE_UNKNOWN;
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    controls_measure(&meter->branch, false, &usage);
    uint64_t left_ms = usage.cpu_us >= 0 && (uint64_t)usage.cpu_us / 1000 < meter->limit_ms
                           ? meter->limit_ms - (uint64_t)usage.cpu_us / 1000
                           : 0;
    meter->wait_ms = LONGEST_WAIT_MS;
    if (meter->limit_ms)
        look_again_within(meter, left_ms / (uint64_t)(cpus > 0 ? cpus : 1));
    if (meter->energy) {
        energy_sample(meter->energy, usage.cpu_us, NULL);
        look_again_within(meter, energy_interval_ms(meter->energy));
    }
    if (meter->limit_ms && !left_ms)
        return OUTCOME_CPU_LIMIT;
    return meter->energy && energy_spent(meter->energy) ? OUTCOME_ENERGY_LIMIT : OUTCOME_EXITED;
}

static void watch(struct meter *meter)
{
    while (poll(&(struct pollfd){ .fd = METER_SOCKET_FD, .events = POLLIN }, 1, (int)meter->wait_ms) <= 0) {
        uint8_t outcome = (uint8_t)look(meter);
        if (outcome == OUTCOME_EXITED || keeper_runs())
            continue;
        send(METER_SOCKET_FD, &outcome, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        subtree_kill(METER_CGROUP_FD);
        meter->wait_ms = ENERGY_MAX_INTERVAL_MS; /* again, for a command that was only just joining */
    }
}

int meter_main(int argc, char **argv)
{
    AUTO(strings_free) struct strings nodes = { 0 };
    AUTO(devices_free) struct devices devices = { 0 };
    if (argc <= METER_FIXED_ARGUMENTS) {
        (void)fputs("cordon-meter is started by 'cordon run'\n", stderr);
        return 2;
    }
    struct energy_request request = { "", &devices, strtoull(argv[3], NULL, 10), strtoull(argv[2], NULL, 10) };
    struct meter meter = {
        .branch = { .dir = METER_CGROUP_FD, .features = CGROUP_CPU_TIME, .unified = text_equal(argv[4], "1") },
        .limit_ms = strtoull(argv[1], NULL, 10),
        .wait_ms = SHORTEST_WAIT_MS,
    };
    for (int i = METER_FIXED_ARGUMENTS + 1; i < argc; i++)
        strings_add(&nodes, argv[i]);
    if (request.budget_uj && devices_resolve("", &nodes, &devices, NULL) == 0)
        meter.energy = energy_open(&request, NULL);
    watch(&meter);
    energy_close(meter.energy);
    return 0;
}
