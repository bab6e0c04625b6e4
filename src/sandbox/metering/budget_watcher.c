#include "keeper/deputy.h"

#include "base/places.h"
#include "base/program.h"
#include "base/scope.h"
#include "confine/controls.h"

#include <inttypes.h>
#include <sys/socket.h>

static int start(struct deputy *deputy, struct loop *loop, const struct strings *argv, int cgroup, cordon_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for the meter");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const int fds[] = { -1, -1, -1, [METER_SOCKET_FD] = theirs, [METER_CGROUP_FD] = cgroup };
    pid_t pid;
    int status = program_start(&(struct program){ (const char *const *)argv->items, NULL, fds, COUNT_OF(fds), true },
                               &pid, error);
    if (status < 0)
        return status;
    deputy->pid = pid;
    deputy->fd = take_fd(&ours);
    watch_set(loop, &deputy->watch, deputy->fd, POLLHUP);
    return 0;
}

int deputy_start(struct deputy *deputy, const struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    const struct branch *branch = keeper->cgroup ? cgroup_branch(keeper->cgroup, CGROUP_CPU_TIME) : NULL;
    capability_set budgets = plan->required & keeper->capabilities & (CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY));
    char path[PATH_MAX];
    if (!plan->one_shot || !branch || !budgets)
        return 0;
    int status = place_program("cordon-meter", path, error);
    if (status < 0)
        return status;
    AUTO(strings_free) struct strings argv = { 0 };
    const uint64_t numbers[METER_FIXED_ARGUMENTS] = {
        budgets & CAN(LIMIT_CPU_TIME) ? plan->policy->limits.cpu_time_ms : 0,
        budgets & CAN(LIMIT_ENERGY) ? plan->policy->limits.energy_uj : 0,
        plan->config.cpu_milliwatts,
        branch->unified,
    };
    strings_add(&argv, path);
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
