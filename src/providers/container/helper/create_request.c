#include "providers/container/helper/create_request.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "providers/common/json_lookup.h"
#include "providers/container/engine.h"
#include "providers/container/engine_address.h"
#include "providers/container/engine_limits.h"

#include <string.h>
#include <sys/resource.h>

/* What Podman's service sets for itself where it may, with the kernel's default pid_max. */
enum { PODMAN_OPEN_FILES = 1 << 20, PODMAN_PROCESSES = 1 << 15 };

#define OPTION_SEPARATORS ",\"\r\n"

/* Podman turns each mount into a line of options, in which such a character would start another option. */
static int check_path(const struct engine_api *api, const char *path, const char *separators, cordon_error *error)
{
    const char *found = api->is_podman && path ? strpbrk(path, separators) : NULL;
    if (found)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "Podman cannot mount '%s', because of the '%c' in it", path,
                    *found);
    return 0;
}

/* The older form of a mount has other separators. */
static int add_bind_as_line(json_t *host, const char *source, const char *target, bool read_only, cordon_error *error)
{
    if (strchr(source, ':') || strchr(target, ':'))
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "Podman cannot mount '%s' at '%s', because of a colon together with a comma, quote or line break",
                    source, target);
    json_t *line = json_sprintf("%s:%s:%s,rprivate", source, target, read_only ? "ro,bind" : "rw,rbind");
    return json_array_append_new(json_object_get(host, "Binds"), line) < 0 ? fail_memory(error) : 0;
}

static int add_bind(const struct engine_api *api, json_t *host, const json_t *mount, cordon_error *error)
{
    const char *source = json_member_text(mount, "source");
    const char *target = json_member_text(mount, "target");
    bool read_only = !json_is_true(json_object_get(mount, "writable"));
    if (api->is_podman && (strpbrk(source, OPTION_SEPARATORS) || strpbrk(target, OPTION_SEPARATORS)))
        return add_bind_as_line(host, source, target, read_only, error);
    /* Engines leave the mounts beneath a read-only one writable, so those are left out. */
    json_t *bind = json_pack("{ss ss ss sb s{sb ss}}", "Type", "bind", "Source", source, "Target", target, "ReadOnly",
                             read_only, "BindOptions", "NonRecursive", read_only, "Propagation", "rprivate");
    return json_array_append_new(json_object_get(host, "Mounts"), bind) < 0 ? fail_memory(error) : 0;
}

static int add_private(const struct engine_api *api, json_t *host, const json_t *mount, uid_t uid, gid_t gid,
                       cordon_error *error)
{
    const char *target = json_member_text(mount, "target");
    int status = check_path(api, target, ":", error);
    if (status < 0)
        return status;
    /* Podman would fill the folder with the image's files. It has its own option for the owner. */
    unsigned mode = (unsigned)json_number_at(mount, "mode");
    json_t *options = api->is_podman ? json_sprintf("rw,exec,nosuid,nodev,notmpcopyup,U,mode=%o", mode)
                                     : json_sprintf("rw,exec,nosuid,nodev,uid=%u,gid=%u,mode=%o", uid, gid, mode);
    return json_object_set_new(json_object_get(host, "Tmpfs"), target, options) < 0 ? fail_memory(error) : 0;
}

static int add_device(const struct engine_api *api, json_t *host, const char *path, cordon_error *error)
{
    int status = check_path(api, path, ":", error);
    if (status < 0)
        return status;
    json_t *device = json_pack("{ss ss ss}", "PathOnHost", path, "PathInContainer", path, "CgroupPermissions", "rw");
    return json_array_append_new(json_object_get(host, "Devices"), device) < 0 ? fail_memory(error) : 0;
}

static int add_mounts(const struct engine_api *api, json_t *host, const json_t *mounts, uid_t uid, gid_t gid,
                      cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        const char *kind = json_member_text(mount, "kind");
        if (text_equal(kind, "bind"))
            status = add_bind(api, host, mount, error);
        else if (text_equal(kind, "private"))
            status = add_private(api, host, mount, uid, gid, error);
        else
            status = add_device(api, host, json_member_text(mount, "target"), error);
    }
    return status;
}

/* The engine would make a volume's mount point among the host's files, and cover them with it. */
static int check_volumes(const json_t *image, const json_t *mounts, cordon_error *error)
{
    const char *volume;
    json_t *unused;
    json_object_foreach (json_object_get(json_object_get(image, "Config"), "Volumes"), volume, unused) {
        char path[PATH_MAX];
        if (!path_join(path, "/", volume))
            continue;
        path_clean(path);
        for (size_t i = 0; i < json_array_size(mounts); i++) {
            const char *target = json_member_text(json_array_get(mounts, i), "target");
            const char *rest = path_relative(path, target);
            if (rest && rest[0] && json_member_text(json_array_get(mounts, i), "source"))
                return fail(error, CORDON_ERROR_UNAVAILABLE, "the image has a volume at '%s', which is within '%s'",
                            volume, target);
        }
    }
    return 0;
}

static json_t *own_groups(void)
{
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *groups = count < 0 ? NULL : calloc((size_t)count + 1, sizeof(*groups));
    AUTO_JSON json_t *list = groups && (count = getgroups(count, groups)) >= 0 ? json_array() : NULL;
    for (int i = 0; list && i < count; i++)
        if (json_array_append_new(list, json_sprintf("%u", groups[i])) < 0)
            return NULL;
    return take_pointer(&list);
}

static json_t *own_limit(const char *name, int resource, rlim_t ceiling)
{
    struct rlimit limit = { 0 };
    getrlimit(resource, &limit);
    json_int_t value = (json_int_t)(limit.rlim_max < ceiling ? limit.rlim_max : ceiling);
    return json_pack("{ss sI sI}", "Name", name, "Soft", value, "Hard", value);
}

/* The user namespace is the host's even where the engine remaps by default, so that files keep their owners. */
static json_t *rootful_settings(const struct engine_api *api)
{
    json_t *settings = json_pack("{ss so}", "UsernsMode", "host", "GroupAdd", own_groups());
    /* Podman's own defaults are so high that it fails wherever hard limits cannot be raised. */
    if (api->is_podman)
        json_object_set_new(settings, "Ulimits",
                            json_pack("[oo]", own_limit("nofile", RLIMIT_NOFILE, PODMAN_OPEN_FILES),
                                      own_limit("nproc", RLIMIT_NPROC, PODMAN_PROCESSES)));
    return settings;
}

/* A rootless Podman fails on a limit whose controller it was not given, rather than dropping it. */
static json_t *limit_settings(const json_t *limits, const struct engine_info *info)
{
    json_int_t memory_bytes = info->limits_memory ? json_number_at(limits, "memory_bytes") : 0;
    json_int_t milli_cpus = info->limits_cpus ? json_number_at(limits, "milli_cpus") : 0;
    json_int_t pids = info->limits_pids ? json_number_at(limits, "pids") : 0;
    json_int_t period_us = engine_limits_cpu_period_us(milli_cpus);
    return json_pack("{sI sI sI sI sI}", "Memory", memory_bytes, "MemorySwap", memory_bytes, "CpuPeriod",
                     milli_cpus ? period_us : 0, "CpuQuota", milli_cpus * period_us / 1000, "PidsLimit", pids);
}

/* With a log, all that crosses the channel would be kept on disk. With an SELinux label, the workspace would be
 * closed unless its files were relabelled. */
static json_t *host_settings(const struct engine_api *api, const json_t *description, const struct engine_info *info)
{
    bool gvisor = json_number_at(description, "flavour") == ENGINE_GVISOR;
    const char *network = json_is_true(json_object_get(description, "host_network")) ? "host" : "none";
    AUTO_JSON json_t *host =
        json_pack("{sb sb sb s[s] s[ss] ss ss ss* s{ss} s[] s{} s[] s[]}", "AutoRemove", true, "ReadonlyRootfs", true,
                  "Init", false, "CapDrop", "ALL", "SecurityOpt", "no-new-privileges", "label=disable", "NetworkMode",
                  network, "IpcMode", "private", "Runtime", gvisor ? "runsc" : NULL, "LogConfig", "Type", "none",
                  "Mounts", "Tmpfs", "Devices", "Binds");
    if (json_object_update_new(host, limit_settings(json_object_get(description, "limits"), info)) < 0 ||
        (!info->rootless && json_object_update_new(host, rootful_settings(api)) < 0))
        return NULL;
    bool own_network = text_equal(network, "none");
    bool restores_ipv6 = !gvisor && own_network;
    json_t *sysctls = json_pack("{ss* ss*}", "net.ipv4.ip_unprivileged_port_start", own_network ? "0" : NULL,
                                LOOPBACK_IPV6_SETTING, restores_ipv6 ? engine_info_loopback_ipv6() : NULL);
    if (json_object_set_new(host, "Sysctls", sysctls) < 0)
        return NULL;
    return take_pointer(&host);
}

/* The guest uses these before it reads its channel, and then gives them up. Docker gives
 * capabilities to root alone, so there the guest starts as root, and changes its user at the same time. */
static int add_network_capabilities(const struct engine_api *api, const json_t *description, json_t *request, uid_t uid,
                                    gid_t gid)
{
    bool changes_user = uid != 0 && !api->is_podman;
    json_t *added = json_pack("[ss s* s*]", "NET_ADMIN", "SETPCAP", changes_user ? "SETUID" : NULL,
                              json_is_true(json_object_get(description, "gate")) ? "NET_RAW" : NULL);
    if (json_object_set_new(json_object_get(request, "HostConfig"), "CapAdd", added) < 0 ||
        (changes_user && json_object_set_new(request, "User", json_sprintf("0:%u", gid)) < 0))
        return -1;
    return json_object_set_new(request, "Cmd", json_pack("[sso]", "stream", "network", json_sprintf("%u", uid)));
}

json_t *create_request_make(const struct engine_api *api, const json_t *description, const json_t *image,
                            const struct engine_info *info, cordon_error *error)
{
    /* A rootless engine's root is the caller. */
    uid_t uid = info->rootless ? 0 : geteuid();
    gid_t gid = info->rootless ? 0 : getegid();
    const json_t *mounts = json_object_get(description, "mounts");
    AUTO_JSON json_t *host = host_settings(api, description, info);
    if (check_volumes(image, mounts, error) < 0 || add_mounts(api, host, mounts, uid, gid, error) < 0)
        return NULL;
    /* A health check would run the image's code beside the guest, outside its filter. */
    AUTO_JSON json_t *request = json_pack(
        "{sO s[O] s[s] so ss sO* sO s{s[s]} ss sb sb sb sb sb sO}", "Image", json_object_get(image, "Id"), "Entrypoint",
        json_object_get(description, "guest"), "Cmd", "stream", "User", json_sprintf("%u:%u", uid, gid), "WorkingDir",
        "/", "Hostname", json_object_get(description, "hostname"), "Labels", json_object_get(description, "labels"),
        "Healthcheck", "Test", "NONE", "StopSignal", "SIGKILL", "OpenStdin", true, "StdinOnce", true, "AttachStdin",
        true, "AttachStdout", true, "AttachStderr", true, "HostConfig", host);
    if (!request || (!json_is_true(json_object_get(description, "host_network")) &&
                     add_network_capabilities(api, description, request, uid, gid) < 0)) {
        error_set(error, CORDON_ERROR_UNAVAILABLE, "the engine's record of the image is incomplete");
        return NULL;
    }
    return take_pointer(&request);
}

static bool has_mount(const json_t *mounts, const json_t *asked)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (json_equal(json_object_get(mount, "Destination"), json_object_get(asked, "target")))
            return json_equal(json_object_get(mount, "Source"), json_object_get(asked, "source")) &&
                   json_is_true(json_object_get(mount, "RW")) == json_is_true(json_object_get(asked, "writable"));
    }
    return false;
}

/* The guest's own evidence covers capabilities, privileges and namespaces. */
int create_request_verify(const json_t *description, const json_t *request, const json_t *record, cordon_error *error)
{
    const json_t *asked = json_object_get(request, "HostConfig");
    const json_t *mounts = json_object_get(description, "mounts");
    static const char *const settings[] = { "AutoRemove", "ReadonlyRootfs", "NetworkMode", "Runtime" };
    const json_t *applied = json_object_get(record, "HostConfig");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const json_t *value = json_object_get(asked, settings[i]);
        if (value && !json_equal(value, json_object_get(applied, settings[i])))
            return fail(error, CORDON_ERROR_UNAVAILABLE, "the engine did not apply the setting %s", settings[i]);
    }
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (json_member_text(json_array_get(mounts, i), "source") &&
            !has_mount(json_object_get(record, "Mounts"), json_array_get(mounts, i)))
            return fail(error, CORDON_ERROR_UNAVAILABLE, "the engine did not mount '%s' as it was asked to",
                        json_member_text(json_array_get(mounts, i), "target"));
    return 0;
}
