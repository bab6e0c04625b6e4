/* Shows the granted devices, and what their drivers read. */
#include "plan/planner.h"

static void show_device_path(struct survey *survey, const char *path)
{
    AUTO_RESOLUTION found;
    if (resolve(path, &found))
        show_found(survey, &found, ORIGIN_DEVICE, false);
}

int survey_devices(struct survey *survey, cordon_error *error)
{
    struct plan *plan = survey->plan;
    const struct strings *asked = &survey->policy->device;
    int status = devices_resolve("", asked, &plan->devices, error);
    if (status == 0)
        status = devices_check_config(asked, &plan->config, error);
    if (status == 0 && survey->policy->limits.energy_uj)
        status = devices_check_meterable(&plan->devices, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < plan->devices.count; i++)
        show_device_path(survey, plan->devices.nodes[i].path);
    for (size_t i = 0; i < plan->devices.driver_paths.count; i++)
        show_device_path(survey, plan->devices.driver_paths.items[i]);
    /* A node may have been named by a link, such as one in /dev/serial/by-id. */
    for (size_t i = 0; i < asked->count; i++)
        if (asked->items[i][0] == '/')
            show_device_path(survey, asked->items[i]);
    return 0;
}
