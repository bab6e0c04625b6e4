#include "plan/devices.h"

#include "base/scope.h"
#include "policy/config.h"

#include <limits.h>

int devices_check_meterable(const struct devices *devices, cordon_error *error)
{
    for (size_t i = 0; i < devices->count; i++)
        if (devices->nodes[i].role == ROLE_UNMETERED)
            return fail(error, CORDON_ERROR_REFUSED,
                        "an energy budget cannot be kept, because '%s' cannot be metered: drop --energy or that device",
                        devices->nodes[i].path);
    return 0;
}

int devices_check_config(const struct strings *asked, const struct config *config, cordon_error *error)
{
    char real[PATH_MAX];
    for (size_t i = 0; i < asked->count; i++)
        if (asked->items[i][0] == '/' && realpath(asked->items[i], real) && !config_allows_source(config, real))
            return fail(error, CORDON_ERROR_REFUSED, "the device '%s' is outside the deployment config's mount_roots",
                        real);
    return 0;
}

json_t *devices_json(const struct devices *devices, const bool *chosen)
{
    AUTO_JSON json_t *list = json_array();
    int status = 0;
    for (unsigned kind = 0; kind < DEVICE_CLASS_COUNT; kind++) {
        AUTO_JSON json_t *nodes = json_array();
        for (size_t i = 0; i < devices->count; i++)
            if (devices->nodes[i].kind == kind && (!chosen || chosen[i]))
                status |= json_array_append_new(nodes, json_text(devices->nodes[i].path));
        if (kind == DEVICE_CPU || json_array_size(nodes))
            status |=
                json_array_append_new(list, json_pack("{sssO}", "class", device_class_name(kind), "nodes", nodes));
    }
    return status == 0 ? take_pointer(&list) : NULL;
}
