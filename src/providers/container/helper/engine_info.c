#include "providers/container/helper/engine_info.h"

#include "base/text.h"

#include <unistd.h>

static bool lists(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

static struct traits of_docker(const json_t *info)
{
    return (struct traits){
        .rootless = lists(json_object_get(info, "SecurityOptions"), "name=rootless"),
        .has_gvisor = json_object_get(json_object_get(info, "Runtimes"), "runsc") != NULL,
        .limits_memory = json_is_true(json_object_get(info, "MemoryLimit")),
        .limits_cpus = json_is_true(json_object_get(info, "CpuCfsQuota")),
        .limits_pids = json_is_true(json_object_get(info, "PidsLimit")),
    };
}

static struct traits of_podman(const json_t *info)
{
    const json_t *host = json_object_get(info, "host");
    bool rootless = json_is_true(json_object_get(json_object_get(host, "security"), "rootless"));
    bool has_cgroups = !rootless || text_equal(json_member_text(host, "cgroupVersion"), "v2");
    const json_t *controllers = has_cgroups ? json_object_get(host, "cgroupControllers") : NULL;
    return (struct traits){
        .rootless = rootless,
        .limits_memory = lists(controllers, "memory"),
        .limits_cpus = lists(controllers, "cpu"),
        .limits_pids = lists(controllers, "pids"),
    };
}

/* In Docker's form, Podman tells what the host has rather than what it may use. */
int traits_ask(struct api *api, struct traits *traits, cordon_error *error)
{
    AUTO_CALL info = { 0 };
    int status = api_call(api, &info, error, "%s/info", api->is_podman ? "/libpod" : "");
    *traits = api->is_podman ? of_podman(info.answer) : of_docker(info.answer);
    return status;
}

const char *loopback_ipv6_value(void)
{
    return access("/proc/sys/net/ipv6", F_OK) == 0 ? "0" : NULL;
}
