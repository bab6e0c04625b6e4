#include "os/linux/cgroup/legacy.h"

#include "base/scope.h"
#include "os/linux/cgroup/controls.h"
#include "os/resource_group.h"

#include <fcntl.h>

/* The pids controller also serves for killing: with forks stopped, a list of processes stays true. */
const struct legacy_controller legacy_controllers[LEGACY_CONTROLLER_COUNT] = {
    { "pids", RESOURCE_PIDS | RESOURCE_KILL },
    { "memory", RESOURCE_MEMORY },
    { "cpu", RESOURCE_CPUS },
    { "cpuacct", RESOURCE_CPU_TIME },
};

/* All that the same hierarchy gives, as several controllers may be mounted together. */
static unsigned legacy_features(const struct membership *own, int hierarchy)
{
    unsigned features = 0;
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++)
        if (membership_find(own, legacy_controllers[i].name, path) == hierarchy)
            features |= legacy_controllers[i].features;
    return features;
}

unsigned legacy_find_parent(const struct membership *own, const struct legacy_controller *controller,
                            char folder[PATH_MAX])
{
    int hierarchy = membership_locate(own, controller->name, folder);
    return hierarchy < 0 || access(folder, W_OK) < 0 ? 0 : legacy_features(own, hierarchy);
}

bool legacy_covers_swap(const char *folder)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_CLOEXEC);
    return controls_cover_swap(dir, false);
}

unsigned legacy_bound_features(const struct membership *own)
{
    unsigned features = 0;
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++)
        if (membership_find(own, legacy_controllers[i].name, path) >= 0)
            features |= legacy_controllers[i].features;
    return features & (RESOURCE_MEMORY | RESOURCE_CPUS | RESOURCE_PIDS);
}
