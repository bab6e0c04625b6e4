/* cordon-meter: watches a one-shot run's budgets for a keeper that may be suspended. See budget_watcher.h. */
#include "base/scope.h"
#include "os/helper.h"
#include "os/process.h"
#include "sandbox/metering/budget_watcher.h"
#include "sandbox/metering/energy.h"

#include <poll.h>
#include <sys/socket.h>

enum { SHORTEST_WAIT_MS = 10, LONGEST_WAIT_MS = 60 * 1000 };

struct meter {
    struct resource_group *group;
    uint64_t limit_ms;
    struct energy *energy; /* or NULL */
    uint64_t wait_ms;
};

static void check_again_within(struct meter *meter, uint64_t wait_ms)
{
    if (wait_ms < meter->wait_ms)
        meter->wait_ms = wait_ms > SHORTEST_WAIT_MS ? wait_ms : SHORTEST_WAIT_MS;
}

/* Returns the outcome for a budget that is spent, and otherwise OUTCOME_EXITED. */
static enum outcome check_budgets(struct meter *meter)
{
    struct usage usage = resource_group_usage(meter->group);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t left_ms = usage.cpu_us >= 0 && (uint64_t)usage.cpu_us / 1000 < meter->limit_ms
                           ? meter->limit_ms - (uint64_t)usage.cpu_us / 1000
                           : 0;
    meter->wait_ms = LONGEST_WAIT_MS;
    if (meter->limit_ms)
        check_again_within(meter, left_ms / (uint64_t)(cpus > 0 ? cpus : 1));
    if (meter->energy) {
        energy_sample(meter->energy, usage.cpu_us, NULL);
        check_again_within(meter, energy_interval_ms(meter->energy));
    }
    if (meter->limit_ms && !left_ms)
        return OUTCOME_CPU_LIMIT;
    return meter->energy && energy_spent(meter->energy) ? OUTCOME_ENERGY_LIMIT : OUTCOME_EXITED;
}

static void watch(struct meter *meter)
{
    while (poll(&(struct pollfd){ .fd = HELPER_SOCKET_FD, .events = POLLIN }, 1, (int)meter->wait_ms) <= 0) {
        uint8_t outcome = (uint8_t)check_budgets(meter);
        /* While the keeper runs, its own count is the one that holds. */
        if (outcome == OUTCOME_EXITED || !process_is_stopped(getppid()))
            continue;
        send(HELPER_SOCKET_FD, &outcome, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        resource_group_kill(meter->group);
        meter->wait_ms = ENERGY_MAX_INTERVAL_MS; /* again, for a command that was only just joining */
    }
}

int meter_main(int argc, char **argv)
{
    AUTO(strings_free) struct strings nodes = { 0 };
    AUTO(devices_free) struct devices devices = { 0 };
    if (argc <= BUDGET_WATCHER_FIXED_ARGUMENTS)
        return 2;
    struct energy_request request = { "", &devices, strtoull(argv[3], NULL, 10), strtoull(argv[2], NULL, 10) };
    struct meter meter = {
        .group = resource_group_import(BUDGET_WATCHER_GROUP_FD, (unsigned)strtoul(argv[4], NULL, 10), NULL),
        .limit_ms = strtoull(argv[1], NULL, 10),
        .wait_ms = SHORTEST_WAIT_MS,
    };
    if (!meter.group)
        return 1;
    for (int i = BUDGET_WATCHER_FIXED_ARGUMENTS + 1; i < argc; i++)
        strings_add(&nodes, argv[i]);
    if (request.budget_uj && devices_resolve("", &nodes, &devices, NULL) == 0)
        meter.energy = energy_open(&request, NULL);
    watch(&meter);
    energy_close(meter.energy);
    resource_group_destroy(meter.group);
    return 0;
}
