#include "providers/container/helper/engine_info.h"

#include "base/text.h"
#include "providers/common/json_lookup.h"

#include <unistd.h>

static struct engine_info of_docker(const json_t *info)
{
    return (struct engine_info){
        .rootless = json_list_has(json_object_get(info, "SecurityOptions"), "name=rootless"),
        .has_gvisor = json_object_get(json_object_get(info, "Runtimes"), "runsc") != NULL,
        .limits_memory = json_is_true(json_object_get(info, "MemoryLimit")),
        .limits_cpus = json_is_true(json_object_get(info, "CpuCfsQuota")),
        .limits_pids = json_is_true(json_object_get(info, "PidsLimit")),
    };
}

static struct engine_info of_podman(const json_t *info)
{
    const json_t *host = json_object_get(info, "host");
    bool rootless = json_is_true(json_object_get(json_object_get(host, "security"), "rootless"));
    bool has_cgroups = !rootless || text_equal(json_member_text(host, "cgroupVersion"), "v2");
    const json_t *controllers = has_cgroups ? json_object_get(host, "cgroupControllers") : NULL;
    return (struct engine_info){
        .rootless = rootless,
        .limits_memory = json_list_has(controllers, "memory"),
        .limits_cpus = json_list_has(controllers, "cpu"),
        .limits_pids = json_list_has(controllers, "pids"),
    };
}

/* In Docker's form, Podman tells what the host has rather than what it may use. */
int engine_info_ask(struct engine_api *api, struct engine_info *info, cordon_error *error)
{
    AUTO_ENGINE_CALL call = { 0 };
    int status = engine_api_call(api, &call, error, "%s/info", api->is_podman ? "/libpod" : "");
    *info = api->is_podman ? of_podman(call.answer) : of_docker(call.answer);
    return status;
}

const char *engine_info_loopback_ipv6(void)
{
    return access("/proc/sys/net/ipv6", F_OK) == 0 ? "0" : NULL;
}
