#include "sandbox/core/enforcement.h"

#include "base/scope.h"
#include "base/units.h"
#include "policy/default_limits.h"

/* One area's detail, as it is being written. */
struct line {
    const struct keeper *keeper;
    struct buffer detail;
};

static void add(struct line *line, bool condition, const char *text)
{
    if (condition)
        buffer_add_format(&line->detail, "%s%s", line->detail.size ? ", " : "", text);
}

static void add_wall(struct line *line, enum wall wall, const char *text)
{
    add(line, line->keeper->evidence.walls & wall, text);
}

static bool can(const struct line *line, capability_set capabilities)
{
    return line->keeper->capabilities & capabilities;
}

static bool asked_and_can(const struct line *line, capability_set capabilities)
{
    return can(line, line->keeper->plan->wanted & capabilities);
}

static bool describe_filesystem(struct line *line)
{
    const struct keeper *keeper = line->keeper;
    add(line, keeper->instance.applied.detail[0], keeper->instance.applied.detail);
    add_wall(line, WALL_MOUNT_NAMESPACE, "mount namespace");
    add(line, can(line, CAN(READ_ONLY_ROOT)) && (keeper->evidence.walls & WALL_READ_ONLY_ROOT), "read-only root");
    add(line, keeper->plan->root.is_on, "private copy-on-write root");
    add_wall(line, WALL_LANDLOCK, "Landlock");
    if (keeper->evidence.walls & WALL_LANDLOCK)
        buffer_add_format(&line->detail, " ABI %u", keeper->evidence.landlock_abi);
    bool has_broker = keeper->evidence.walls & WALL_BROKER;
    add(line, has_broker && asked_and_can(line, CAN(GUARDED_WORKSPACE)), "guarded workspace");
    add(line, has_broker && asked_and_can(line, CAN(RULES_BY_NAME)), "rules held by name");
    add(line, has_broker && asked_and_can(line, CAN(UNDO)), "changes recorded for undo");
    /* Volumes take the same capability. Only a server's sandbox has them, and it keeps no home. */
    add(line, asked_and_can(line, CAN(KEPT_HOME)), keeper->plan->policy->volumes.count ? "volumes" : "kept home");
    add(line, view_has_caches(&keeper->plan->view), "caches copy-on-write");
    add(line, keeper->plan->policy->stage || keeper->plan->policy->on_copies || keeper->provider->transfer,
        "changes checked at their commit");
    add(line, plan_defers_writes(keeper->plan) && can(line, CAN(NESTED_SANDBOXES)),
        "changes checked and committed when the sandbox ends");
    add(line, keeper->audit_reach == AUDIT_ALL_FOLDERS, "guarded files checked afterwards");
    add(line, keeper->audit_reach == AUDIT_SOME_FOLDERS, "guarded files checked afterwards in part of the tree");
    add(line, keeper->lapsed, "a mount may have been lifted by a change on the host");
    return can(line, CAN(CONFINED_WORKSPACE));
}

static bool describe_network(struct line *line)
{
    const struct keeper *keeper = line->keeper;
    if (keeper->plan->policy->net == NET_FULL && can(line, CAN(HOST_NETWORK))) {
        add(line, true, "the host's network is shared");
        return false;
    }
    add_wall(line, WALL_NETWORK_NAMESPACE, "network namespace");
    uint8_t filter = keeper->instance.guest.setup.filter;
    add(line, keeper->instance.applied.network_detail, keeper->instance.applied.network_detail);
    add(line,
        can(line, CAN(NETWORK_DENIAL)) && (filter == FILTER_SHARED_OFFLINE || filter == FILTER_NAMESPACED_OFFLINE),
        "internet sockets refused by seccomp");
    add(line, can(line, CAN(PRIVATE_LOOPBACK)) && (keeper->evidence.walls & WALL_LOOPBACK_ONLY), "loopback only");
    add(line, keeper->gate && asked_and_can(line, CAN(NETWORK_ALLOW_LIST)), "network allow-list");
    add(line, json_array_size(keeper->network_changes) > 0, "allow-list changed while it ran");
    return can(line, CAN(NETWORK_DENIAL));
}

static bool describe_processes(struct line *line)
{
    const struct keeper *keeper = line->keeper;
    bool confined = can(line, CAN(PID_ISOLATION) | CAN(HOST_SIGNALS));
    add_wall(line, WALL_USER_NAMESPACE, "user namespace");
    add_wall(line, WALL_PID_NAMESPACE, "PID namespace");
    add(line, confined && !can(line, CAN(PID_ISOLATION)), "signals scoped by Landlock");
    add_wall(line, WALL_NO_CAPABILITIES, "no capabilities");
    add(line, keeper->plan->root.is_on, "root's capabilities only over the sandbox's own files and processes");
    add_wall(line, WALL_NO_NEW_PRIVILEGES, "no new privileges");
    add(line, !keeper->plan->one_shot,
        keeper->group                              ? "a cgroup per exec"
        : keeper->evidence.walls & WALL_SUBREAPERS ? "a subreaper per exec"
                                                   : "a process group per exec");
    add(line, keeper->instance.guest.setup.restrict_commands, "execve restricted (a guard rail, not containment)");
    return confined;
}

static bool describe_syscalls(struct line *line)
{
    add_wall(line, WALL_SECCOMP, "seccomp allow-list");
    add(line, asked_and_can(line, CAN(NESTED_SANDBOXES)), "namespaces and mounts allowed");
    return can(line, CAN(SYSCALL_FILTER));
}

static void add_limit(struct line *line, capability_set capability, const char *name, const char *value)
{
    if (!asked_and_can(line, capability))
        return;
    add(line, true, name);
    buffer_add_format(&line->detail, " %s", value);
}

static const char *format_count(uint64_t value, char out[QUANTITY_TEXT_SIZE])
{
    return format_thousandths(value * 1000, out);
}

static void add_provider_defaults(struct line *line)
{
    const struct limits *applied = &line->keeper->instance.applied.limits;
    char text[QUANTITY_TEXT_SIZE];
    const struct {
        capability_set capability;
        uint64_t value;
        const char *name;
        const char *(*format)(uint64_t, char[QUANTITY_TEXT_SIZE]);
    } defaults[] = {
        { CAN(LIMIT_MEMORY), applied->memory_bytes, "memory", format_size },
        { CAN(LIMIT_CPUS), applied->milli_cpus, "cpus", format_thousandths },
        { CAN(LIMIT_PIDS), applied->pids, "pids", format_count },
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (!defaults[i].value || asked_and_can(line, defaults[i].capability))
            continue;
        add(line, true, defaults[i].name);
        buffer_add_format(&line->detail, " %s", defaults[i].format(defaults[i].value, text));
    }
}

/* The limits that are not both stated and enforced. "Watched" ones rest on the watchdog, and are no guarantee. */
static void add_fallback_limits(struct line *line)
{
    const struct instance *instance = &line->keeper->instance;
    const struct watch_request *watched = &line->keeper->fallback_limits.request;
    char text[QUANTITY_TEXT_SIZE];
    if (!asked_and_can(line, CAN(LIMIT_PIDS)))
        buffer_add_format(&line->detail,
                          watched->tasks_are_capped ? ", default cap of %s processes"
                          : watched->tasks          ? ", processes watched at %s"
                                                    : ", processes up to %s",
                          format_count(instance->local.ceilings.pids, text));
    if (!asked_and_can(line, CAN(LIMIT_MEMORY)))
        buffer_add_format(&line->detail, ", memory %s %s", watched->memory_bytes ? "watched at" : "up to",
                          format_size(instance->local.ceilings.memory_bytes, text));
    if (!asked_and_can(line, CAN(LIMIT_DISK)) && (instance->local.shares_one_tmpfs || watched->disk_bytes))
        buffer_add_format(&line->detail, ", private folders %s %s", watched->disk_bytes ? "watched at" : "up to",
                          format_size(instance->local.ceilings.disk_bytes, text));
}

static bool describe_limits(struct line *line)
{
    const struct keeper *keeper = line->keeper;
    const struct limits *limits = &keeper->plan->policy->limits;
    char text[QUANTITY_TEXT_SIZE];
    add_limit(line, CAN(LIMIT_MEMORY), "memory", format_size(limits->memory_bytes, text));
    add_limit(line, CAN(LIMIT_CPUS), "cpus", format_thousandths(limits->milli_cpus, text));
    add_limit(line, CAN(LIMIT_PIDS), keeper->instance.guest.setup.processes ? "pids (RLIMIT_NPROC)" : "pids",
              format_count(limits->pids, text));
    add_limit(line, CAN(LIMIT_DISK), "disk", format_size(limits->disk_bytes, text));
    add_limit(line, CAN(LIMIT_OPEN_FILES), "open_files", format_count(limits->open_files, text));
    add_limit(line, CAN(LIMIT_CPU_TIME), "cpu_time", format_duration(limits->cpu_time_ms, text));
    add_limit(line, CAN(LIMIT_ENERGY), "energy", format_energy(limits->energy_uj, text));
    add_limit(line, CAN(LIMIT_OUTPUT), "max_output", format_size(limits->max_output_bytes, text));
    add_provider_defaults(line);
    bool limited = line->detail.size > 0;
    add(line, limited && keeper->group, keeper->group ? resource_group_kind(keeper->group) : "");
    add(line, limited && keeper->instance.applied.limits_detail, keeper->instance.applied.limits_detail);
    add(line, !limited, keeper->plan->wanted & CAN_BE_APPROXIMATED ? "none enforced" : "none stated");
    if (keeper->provider->local)
        add_fallback_limits(line);
    return limited;
}

/* No refusal or notice tells of what a broker gives, since a run goes on without it. So its cause is told here. */
static void add_missing(struct line *line, enum area area)
{
    const struct keeper *keeper = line->keeper;
    capability_set missing = keeper->plan->wanted & capabilities_of_area(area) & ~keeper->capabilities;
    if (!missing)
        return;
    buffer_add_text(&line->detail, line->detail.size ? "; missing: " : "missing: ");
    capabilities_describe(missing & ~CAN_BY_BROKER, &line->detail);
    buffer_add_text(&line->detail, (missing & ~CAN_BY_BROKER) && (missing & CAN_BY_BROKER) ? ", " : "");
    offer_describe_gaps(&keeper->instance.offer, missing & CAN_BY_BROKER, ", ", &line->detail);
}

static const char *status_of(const struct keeper *keeper, enum area area, bool active)
{
    const struct plan *plan = keeper->plan;
    bool unmet = plan->required & capabilities_of_area(area) & ~keeper->capabilities;
    if (keeper->lapsed & capabilities_of_area(area))
        return "failed";
    if (active && !unmet)
        return "active";
    if (!unmet && (area == AREA_LIMITS || area == AREA_WATCHDOG))
        return "ready";
    bool opted_out = plan->isolation.mode == MODE_DISABLED || (area == AREA_NETWORK && plan->policy->net == NET_FULL);
    return opted_out && !unmet ? "disabled" : "unsupported";
}

json_t *enforcement_record(const struct keeper *keeper, uint64_t timeout_ms)
{
    static bool (*const describers[])(struct line *) = { describe_filesystem, describe_network, describe_processes,
                                                         describe_syscalls, describe_limits };
    json_t *record = json_object();
    for (int area = 0; area < AREA_COUNT; area++) {
        struct line line = { .keeper = keeper };
        char text[QUANTITY_TEXT_SIZE];
        bool active = area == AREA_WATCHDOG ? timeout_ms > 0 : describers[area](&line);
        if (area == AREA_WATCHDOG)
            buffer_add_format(&line.detail, active ? "timeout %s" : "no timeout stated",
                              format_duration(timeout_ms, text));
        add_missing(&line, (enum area)area);
        json_object_set_new(record, area_names[area],
                            json_pack("{ss so}", "status", status_of(keeper, (enum area)area, active), "detail",
                                      json_text(line.detail.size ? line.detail.data : keeper->provider->name)));
        buffer_free(&line.detail);
    }
    return record;
}
