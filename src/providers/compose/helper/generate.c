/* The Compose files that are really used, in words that both Compose 1.29 and Compose 2 know. */
#include "base/scope.h"
#include "base/text.h"
#include "protocol/gate.h"
#include "providers/compose/helper/helper.h"
#include "providers/container/helper/engine_info.h"

#include <string.h>

enum { CPU_PERIOD_US = 100000, MIN_CPU_QUOTA_US = 1000 };

/* Like a buffer, it keeps a failure. */
struct draft {
    const struct stack *stack;
    json_t *file;
    bool failed;
};

static void set(struct draft *draft, json_t *object, const char *name, json_t *value)
{
    draft->failed |= json_object_set_new(object, name, value) < 0;
}

static void append(struct draft *draft, json_t *list, json_t *value)
{
    draft->failed |= json_array_append_new(list, value) < 0;
}

static void copy(struct draft *draft, json_t *to, const json_t *from, const char *name)
{
    if (json_object_get(from, name))
        set(draft, to, name, json_incref(json_object_get(from, name)));
}

static json_t *finish(struct draft *draft)
{
    AUTO_JSON json_t *file = draft->file;
    return draft->failed ? NULL : take_pointer(&file);
}

/* A list, since Compose interpolates values and not keys. */
static json_t *assignments(struct draft *draft, json_t *pairs)
{
    json_t *list = json_array();
    const char *name;
    json_t *value;
    json_object_foreach (pairs, name, value)
        append(draft, list, json_sprintf("%s=%s", name, json_string_value(value)));
    return list;
}

/* Never the file's own name for it, which would replace an image that others on this engine trust. */
char *built_image_name(const struct stack *stack, const char *service)
{
    size_t index = 0;
    for (void *at = json_object_iter(stack->services); at && !text_equal(json_object_iter_key(at), service);
         at = json_object_iter_next(stack->services, at))
        index++;
    return text_format("%s-%zu:latest", stack->name, index);
}

json_t *generate_builds(const struct stack *stack)
{
    struct draft draft = { stack, .file = json_pack("{s{}}", "services") };
    bool online = json_is_true(json_object_get(stack->request, "online_builds"));
    const char *name;
    json_t *service;
    json_object_foreach (stack->services, name, service) {
        const json_t *stated = json_object_get(service, "build");
        if (!stated)
            continue;
        AUTO_FREE char *image = built_image_name(stack, name);
        json_t *build = json_pack("{sO ss* so}", "labels", json_object_get(stack->request, "labels"), "network",
                                  online ? NULL : "none", "args", assignments(&draft, json_object_get(stated, "args")));
        copy(&draft, build, stated, "context");
        copy(&draft, build, stated, "dockerfile");
        copy(&draft, build, stated, "target");
        set(&draft, json_object_get(draft.file, "services"), name,
            json_pack("{ss so}", "image", image, "build", build));
    }
    return finish(&draft);
}

static json_t *through_init(const json_t *service, const char *how)
{
    return json_pack("[s+ s]", json_member_text(service, "guest"), SERVICE_INIT_SUFFIX, how);
}

static void extend(struct draft *draft, json_t *list, const json_t *more, size_t from)
{
    for (size_t i = from; i < json_array_size(more); i++)
        append(draft, list, json_incref(json_array_get(more, i)));
}

/* As to Docker, a stated entrypoint also puts the image's command aside. */
static void add_command(struct draft *draft, json_t *out, const json_t *service, const json_t *config)
{
    const json_t *entrypoint = json_object_get(service, "entrypoint");
    const json_t *command = json_object_get(service, "command");
    json_t *words = through_init(service, json_is_true(json_object_get(service, "init")) ? "reap" : "run");
    extend(draft, words, entrypoint ? entrypoint : json_object_get(config, "Entrypoint"), 0);
    extend(draft, words, entrypoint || json_array_size(command) ? command : json_object_get(config, "Cmd"), 0);
    set(draft, out, "entrypoint", words);
    set(draft, out, "init", json_false());
}

static void add_healthcheck(struct draft *draft, json_t *out, const json_t *service, const json_t *config)
{
    static const char *const durations[] = { "interval", "timeout", "start_period" };
    const json_t *stated = json_object_get(service, "healthcheck");
    const json_t *test =
        json_object_get(json_object_get(stated, "test") ? stated : json_object_get(config, "Healthcheck"),
                        json_object_get(stated, "test") ? "test" : "Test");
    const char *form = json_string_value(json_array_get(test, 0));
    if (!text_equal(form, "CMD") && !text_equal(form, "CMD-SHELL")) {
        set(draft, out, "healthcheck", json_pack("{sb}", "disable", true));
        return;
    }
    AUTO_JSON json_t *start = through_init(service, "check");
    AUTO_JSON json_t *usual_shell = json_pack("[ss]", "/bin/sh", "-c");
    const json_t *shell = json_object_get(config, "Shell");
    json_t *check = json_pack("{s[s]}", "test", "CMD");
    json_t *words = json_object_get(check, "test");
    draft->failed |= !start || !usual_shell;
    extend(draft, words, start, 0);
    if (text_equal(form, "CMD-SHELL"))
        extend(draft, words, json_array_size(shell) ? shell : usual_shell, 0);
    extend(draft, words, test, 1);
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        if (number_of(stated, durations[i]))
            set(draft, check, durations[i], json_sprintf("%lldms", number_of(stated, durations[i])));
    copy(draft, check, stated, "retries");
    set(draft, out, "healthcheck", check);
}

static json_t *private_folder(const struct stack *stack, const json_t *mount)
{
    const char *target = json_member_text(mount, "target");
    const char *options = json_member_text(mount, "options");
    if (options)
        return json_sprintf("%s%s%s", target, options[0] ? ":" : "", options);
    return json_sprintf("%s:rw,exec,nosuid,nodev,uid=%u,gid=%u,mode=%llo", target, stack->uid, stack->gid,
                        number_of(mount, "mode"));
}

static json_t *declaration(const struct stack *stack, const char *name)
{
    return json_pack("{so sO}", "name", json_sprintf("%s_%s", stack->name, name), "labels",
                     json_object_get(stack->request, "labels"));
}

static void add_mount(struct draft *draft, json_t *out, const json_t *mount)
{
    const char *kind = json_member_text(mount, "kind");
    const char *volume = json_member_text(mount, "name");
    if (text_equal(kind, "private")) {
        append(draft, json_object_get(out, "tmpfs"), private_folder(draft->stack, mount));
        return;
    }
    json_t *entry = json_pack(
        "{ss ss ss sb}", "type", kind, "source", volume ? volume : json_member_text(mount, "source"), "target",
        json_member_text(mount, "target"), "read_only", !json_is_true(json_object_get(mount, "writable")));
    if (json_is_true(json_object_get(mount, "nocopy")))
        set(draft, entry, "volume", json_pack("{sb}", "nocopy", true));
    append(draft, json_object_get(out, "volumes"), entry);
    if (volume)
        set(draft, json_object_get(draft->file, "volumes"), volume, declaration(draft->stack, volume));
}

static void declare_network(struct draft *draft, const char *name)
{
    json_t *network = declaration(draft->stack, name);
    json_t *kind = json_pack("{ss sb sb s{sO}}", "driver", "macvlan", "internal", true, "enable_ipv6", false,
                             "driver_opts", "parent", json_object_get(draft->stack->parents, name));
    draft->failed |= json_object_update_new(network, kind) < 0;
    set(draft, json_object_get(draft->file, "networks"), name, network);
}

/* With a resolver of the service's own loopback, the engine asks none of the host's on its behalf. */
static void add_networks(struct draft *draft, json_t *out, const char *name, const json_t *service)
{
    json_t *networks = json_object();
    const char *hostname = json_member_text(service, "hostname") ? json_member_text(service, "hostname") : name;
    const char *network;
    json_t *aliases;
    json_object_foreach (json_object_get(service, "networks"), network, aliases) {
        set(draft, networks, network, json_pack("{sO}", "aliases", aliases));
        declare_network(draft, network);
    }
    if (json_object_size(networks)) {
        set(draft, out, "networks", networks);
        copy(draft, out, service, "hostname");
    } else {
        json_decref(networks);
        set(draft, out, "network_mode", json_string("none"));
        set(draft, out, "hostname", json_sprintf("%.63s", hostname));
        set(draft, out, "extra_hosts", json_pack("{ss ss}", name, "127.0.0.1", hostname, "127.0.0.1"));
    }
    set(draft, out, "dns", json_pack("[s]", GATE_RESOLVER_ADDRESS));
    set(draft, out, "dns_search", json_pack("[s]", "."));
    set(draft, out, "dns_opt", json_pack("[s]", "ndots:0"));
    set(draft, out, "sysctls",
        json_pack("{ss ss*}", "net.ipv4.ip_unprivileged_port_start", "0", LOOPBACK_IPV6_SETTING,
                  loopback_ipv6_value()));
}

/* The file may lower a limit. One that the engine cannot apply at all is 0 in the request. */
static json_int_t limit_of(const struct stack *stack, const json_t *service, const char *name)
{
    json_int_t planned = number_of(json_object_get(stack->request, "limits"), name);
    json_int_t stated = number_of(service, name);
    return stated && stated < planned ? stated : planned;
}

static void add_limits(struct draft *draft, json_t *out, const json_t *service)
{
    json_int_t memory_bytes = limit_of(draft->stack, service, "memory_bytes");
    json_int_t milli_cpus = limit_of(draft->stack, service, "milli_cpus");
    json_int_t pids = limit_of(draft->stack, service, "pids");
    json_int_t period_us = milli_cpus * CPU_PERIOD_US / 1000 < MIN_CPU_QUOTA_US ? 10 * CPU_PERIOD_US : CPU_PERIOD_US;
    if (memory_bytes) {
        set(draft, out, "mem_limit", json_integer(memory_bytes));
        set(draft, out, "memswap_limit", json_integer(memory_bytes));
    }
    if (milli_cpus) {
        set(draft, out, "cpu_period", json_integer(period_us));
        set(draft, out, "cpu_quota", json_integer(milli_cpus * period_us / 1000));
    }
    if (pids)
        set(draft, out, "pids_limit", json_integer(pids));
    if (number_of(service, "shm_bytes"))
        set(draft, out, "shm_size", json_integer(number_of(service, "shm_bytes")));
}

/* With an SELinux label, the guest and the workspace would be closed. A short log is kept, to tell why one failed. */
static json_t *fixed_part(const struct stack *stack, const char *name, const json_t *service)
{
    return json_pack("{sO so sO ss s[s] sO s[ss] ss s{ss s{ss ss}} s[] s[] s{}}", "image",
                     json_object_get(json_object_get(stack->images, name), "Id"), "container_name",
                     json_sprintf("%s-%s", stack->name, name), "labels", json_object_get(stack->request, "labels"),
                     "restart", "no", "cap_drop", "ALL", "cap_add", json_object_get(service, "capabilities"),
                     "security_opt", "no-new-privileges:true", "label=disable", "ipc", "private", "logging", "driver",
                     "json-file", "options", "max-size", "1m", "max-file", "2", "volumes", "tmpfs", "depends_on");
}

static json_t *generate_service(struct draft *draft, const char *name, json_t *service, bool ordered)
{
    static const char *const as_stated[] = { "user", "working_dir", "read_only", "tty", "stdin_open", "ulimits" };
    const json_t *config = json_object_get(json_object_get(draft->stack->images, name), "Config");
    const json_t *mounts = json_object_get(service, "mounts");
    json_t *out = fixed_part(draft->stack, name, service);
    const char *other;
    json_t *condition;
    for (size_t i = 0; i < COUNT_OF(as_stated); i++)
        copy(draft, out, service, as_stated[i]);
    set(draft, out, "environment", assignments(draft, json_object_get(service, "environment")));
    json_object_foreach (ordered ? json_object_get(service, "depends_on") : NULL, other, condition)
        set(draft, json_object_get(out, "depends_on"), other, json_pack("{sO}", "condition", condition));
    for (size_t i = 0; i < json_array_size(mounts); i++)
        add_mount(draft, out, json_array_get(mounts, i));
    add_command(draft, out, service, config);
    add_healthcheck(draft, out, service, config);
    add_networks(draft, out, name, service);
    add_limits(draft, out, service);
    return out;
}

json_t *generate_stack(const struct stack *stack, bool ordered)
{
    struct draft draft = { stack, .file = json_pack("{s{} s{} s{}}", "services", "volumes", "networks") };
    const char *name;
    json_t *service;
    json_object_foreach (stack->services, name, service)
        set(&draft, json_object_get(draft.file, "services"), name, generate_service(&draft, name, service, ordered));
    return finish(&draft);
}
