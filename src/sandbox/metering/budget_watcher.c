#include "sandbox/metering/budget_watcher.h"

#include "base/scope.h"
#include "os/helper.h"
#include "os/program.h"

#include <inttypes.h>
#include <sys/socket.h>

int budget_watcher_start(struct budget_watcher *watcher, struct loop *loop, const struct resource_group *group,
                         const struct budgets *budgets, cordon_error *error)
{
    unsigned format = 0;
    const int fds[] = { -1, -1, -1, -1, [BUDGET_WATCHER_GROUP_FD] = resource_group_export(group, &format) };
    if (fds[BUDGET_WATCHER_GROUP_FD] < 0)
        return 0;
    AUTO(strings_free) struct strings argv = { 0 };
    const uint64_t numbers[BUDGET_WATCHER_FIXED_ARGUMENTS] = { budgets->cpu_time_ms, budgets->energy_uj,
                                                               budgets->cpu_milliwatts, format };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        strings_add_format(&argv, "%" PRIu64, numbers[i]);
    for (size_t i = 0; i < budgets->devices->count; i++)
        strings_add(&argv, budgets->devices->nodes[i].path);
    if (argv.failed)
        return fail_memory(error);
    const struct helper meter = { "cordon-meter", (const char *const *)argv.items, .fds = fds,
                                  .fd_count = COUNT_OF(fds) };
    pid_t pid;
    int socket = helper_connect(&meter, SOCK_STREAM, &pid, error);
    if (socket < 0)
        return socket;
    watcher->pid = pid;
    watcher->fd = socket;
    watch_set(loop, &watcher->watch, socket, POLLHUP);
    return 0;
}

bool budget_watcher_has_killed(const struct budget_watcher *watcher, enum outcome *reason)
{
    uint8_t said;
    if (watcher->pid <= 0 || recv(watcher->fd, &said, 1, MSG_DONTWAIT) != 1)
        return false;
    *reason = said == OUTCOME_CPU_LIMIT ? OUTCOME_CPU_LIMIT : OUTCOME_ENERGY_LIMIT;
    return true;
}

void budget_watcher_stop(struct budget_watcher *watcher)
{
    if (watcher->pid <= 0)
        return;
    watch_stop(&watcher->watch);
    shutdown(watcher->fd, SHUT_WR); /* a child of the caller's may have a copy */
    close(watcher->fd);
    program_wait(watcher->pid);
    *watcher = (struct budget_watcher){ 0 };
}
