/* A one-shot run's keeper is a thread of its caller, and is suspended with it. So where there is a budget of CPU time
 * or energy, cordon-meter keeps the same count in a session of its own, and kills the command if the keeper cannot. */
#pragma once

#include "client/outcome.h"
#include "os/loop.h"
#include "os/resource_group.h"
#include "plan/devices.h"

/* Its arguments: the CPU time in ms, the energy in µJ, a busy CPU's milliwatts, the resource group's format, and the
 * device nodes. It ends with its socket, on which it sends an enum outcome before it kills. */
enum { BUDGET_WATCHER_GROUP_FD = 4, BUDGET_WATCHER_FIXED_ARGUMENTS = 4 };

struct budgets {
    uint64_t cpu_time_ms, energy_uj; /* 0 for no limit */
    uint64_t cpu_milliwatts;
    const struct devices *devices;
};

/* Zeroed has no process. */
struct budget_watcher {
    pid_t pid;
    int fd;
    struct watch watch; /* its owner sets the callback, which hears that the process has gone */
};

/* Does nothing for a group that has no CPU meter. */
int budget_watcher_start(struct budget_watcher *watcher, struct loop *loop, const struct resource_group *group,
                         const struct budgets *budgets, cordon_error *error);
/* Whether it has killed the command, and why. */
bool budget_watcher_has_killed(const struct budget_watcher *watcher, enum outcome *reason);
void budget_watcher_stop(struct budget_watcher *watcher);
