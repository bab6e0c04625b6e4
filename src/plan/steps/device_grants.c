/* Shows the granted devices, and what their drivers read. */
#include "plan/show.h"
#include "plan/steps/steps.h"

static void show_device_path(struct planner *planner, const char *path)
{
    AUTO_RESOLUTION found;
    if (resolve(path, &found))
        show_found(planner, &found, ORIGIN_DEVICE, false);
}

int step_device_grants(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    const struct strings *asked = &planner->policy->device;
    int status = devices_resolve("", asked, &plan->devices, error);
    if (status == 0)
        status = devices_check_config(asked, &plan->config, error);
    if (status == 0 && planner->policy->limits.energy_uj)
        status = devices_check_meterable(&plan->devices, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < plan->devices.count; i++)
        show_device_path(planner, plan->devices.nodes[i].path);
    for (size_t i = 0; i < plan->devices.driver_paths.count; i++)
        show_device_path(planner, plan->devices.driver_paths.items[i]);
    /* A node may have been named by a link, such as one in /dev/serial/by-id. */
    for (size_t i = 0; i < asked->count; i++)
        if (asked->items[i][0] == '/')
            show_device_path(planner, asked->items[i]);
    return 0;
}
