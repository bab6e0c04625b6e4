#include "sandbox/metering/budget_watcher.h"

#include "base/scope.h"
#include "os/helper.h"
#include "os/linux/cgroup/controls.h"
#include "os/program.h"

#include <inttypes.h>
#include <sys/socket.h>

static int start(struct deputy *deputy, struct loop *loop, const struct strings *argv, int cgroup, cordon_error *error)
{
    const int fds[] = { -1, -1, -1, -1, [METER_CGROUP_FD] = cgroup };
    const struct helper meter = { "cordon-meter", (const char *const *)argv->items, .fds = fds,
                                  .fd_count = COUNT_OF(fds) };
    pid_t pid;
    int socket = helper_connect(&meter, SOCK_STREAM, &pid, error);
    if (socket < 0)
        return socket;
    deputy->pid = pid;
    deputy->fd = socket;
    watch_set(loop, &deputy->watch, deputy->fd, POLLHUP);
    return 0;
}

int deputy_start(struct deputy *deputy, const struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    const struct branch *branch = keeper->cgroup ? cgroup_branch(keeper->cgroup, CGROUP_CPU_TIME) : NULL;
    capability_set budgets = plan->required & keeper->capabilities & (CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY));
    if (!plan->one_shot || !branch || !budgets)
        return 0;
    AUTO(strings_free) struct strings argv = { 0 };
    const uint64_t numbers[METER_FIXED_ARGUMENTS] = {
        budgets & CAN(LIMIT_CPU_TIME) ? plan->policy->limits.cpu_time_ms : 0,
        budgets & CAN(LIMIT_ENERGY) ? plan->policy->limits.energy_uj : 0,
        plan->config.cpu_milliwatts,
        branch->unified,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        strings_add_format(&argv, "%" PRIu64, numbers[i]);
    for (size_t i = 0; i < plan->devices.count; i++)
        strings_add(&argv, plan->devices.nodes[i].path);
    return argv.failed ? fail_memory(error) : start(deputy, keeper->loop, &argv, branch->dir, error);
}

bool deputy_acted(const struct deputy *deputy, enum outcome *reason)
{
    uint8_t said;
    if (deputy->pid <= 0 || recv(deputy->fd, &said, 1, MSG_DONTWAIT) != 1)
        return false;
    *reason = said == OUTCOME_CPU_LIMIT ? OUTCOME_CPU_LIMIT : OUTCOME_ENERGY_LIMIT;
    return true;
}

void deputy_dismiss(struct deputy *deputy)
{
    if (deputy->pid <= 0)
        return;
    watch_stop(&deputy->watch);
    shutdown(deputy->fd, SHUT_WR); /* a child of the caller's may have a copy */
    close(deputy->fd);
    program_wait(deputy->pid);
    *deputy = (struct deputy){ 0 };
}
