#include "providers/compose/helper/generate.h"

#include "base/scope.h"
#include "base/text.h"
#include "protocol/gate.h"
#include "providers/common/json_lookup.h"
#include "providers/compose/helper/stack.h"
#include "providers/compose/service_init.h"
#include "providers/container/engine_limits.h"
#include "providers/container/helper/engine_info.h"

#include <string.h>

/* A file being made. It remembers a failure, so that a run of additions needs one check. */
struct writer {
    const struct stack *stack;
    json_t *file;
    bool failed;
};

static void set(struct writer *writer, json_t *object, const char *name, json_t *value)
{
    writer->failed |= json_object_set_new(object, name, value) < 0;
}

static void append(struct writer *writer, json_t *list, json_t *value)
{
    writer->failed |= json_array_append_new(list, value) < 0;
}

static void copy(struct writer *writer, json_t *to, const json_t *from, const char *name)
{
    if (json_object_get(from, name))
        set(writer, to, name, json_incref(json_object_get(from, name)));
}

static json_t *finish(struct writer *writer)
{
    AUTO_JSON json_t *file = writer->file;
    return writer->failed ? NULL : take_pointer(&file);
}

/* A list, since Compose interpolates values and not keys. */
static json_t *assignments(struct writer *writer, json_t *pairs)
{
    json_t *list = json_array();
    const char *name;
    json_t *value;
    json_object_foreach (pairs, name, value)
        append(writer, list, json_sprintf("%s=%s", name, json_string_value(value)));
    return list;
}

/* Never the file's own name for it, which would replace an image that others on this engine trust. */
char *generate_image_name(const struct stack *stack, const char *service)
{
    size_t index = 0;
    for (void *at = json_object_iter(stack->services); at && !text_equal(json_object_iter_key(at), service);
         at = json_object_iter_next(stack->services, at))
        index++;
    return text_format("%s-%zu:latest", stack->name, index);
}

json_t *generate_builds(const struct stack *stack)
{
    struct writer writer = { stack, .file = json_pack("{s{}}", "services") };
    bool online = json_is_true(json_object_get(stack->request, "online_builds"));
    const char *name;
    json_t *service;
    json_object_foreach (stack->services, name, service) {
        const json_t *stated = json_object_get(service, "build");
        if (!stated)
            continue;
        AUTO_FREE char *image = generate_image_name(stack, name);
        json_t *build =
            json_pack("{sO ss* so}", "labels", json_object_get(stack->request, "labels"), "network",
                      online ? NULL : "none", "args", assignments(&writer, json_object_get(stated, "args")));
        copy(&writer, build, stated, "context");
        copy(&writer, build, stated, "dockerfile");
        copy(&writer, build, stated, "target");
        set(&writer, json_object_get(writer.file, "services"), name,
            json_pack("{ss so}", "image", image, "build", build));
    }
    return finish(&writer);
}

static json_t *through_init(const json_t *service, const char *how)
{
    return json_pack("[s+ s]", json_member_text(service, "guest"), SERVICE_INIT_SUFFIX, how);
}

static void extend(struct writer *writer, json_t *list, const json_t *more, size_t from)
{
    for (size_t i = from; i < json_array_size(more); i++)
        append(writer, list, json_incref(json_array_get(more, i)));
}

/* As to Docker, a stated entrypoint also puts the image's command aside. */
static void add_command(struct writer *writer, json_t *out, const json_t *service, const json_t *config)
{
    const json_t *entrypoint = json_object_get(service, "entrypoint");
    const json_t *command = json_object_get(service, "command");
    json_t *words = through_init(service, json_is_true(json_object_get(service, "init")) ? "reap" : "run");
    extend(writer, words, entrypoint ? entrypoint : json_object_get(config, "Entrypoint"), 0);
    extend(writer, words, entrypoint || json_array_size(command) ? command : json_object_get(config, "Cmd"), 0);
    set(writer, out, "entrypoint", words);
    set(writer, out, "init", json_false());
}

static void add_healthcheck(struct writer *writer, json_t *out, const json_t *service, const json_t *config)
{
    static const char *const durations[] = { "interval", "timeout", "start_period" };
    const json_t *stated = json_object_get(service, "healthcheck");
    const json_t *test =
        json_object_get(json_object_get(stated, "test") ? stated : json_object_get(config, "Healthcheck"),
                        json_object_get(stated, "test") ? "test" : "Test");
    const char *form = json_string_value(json_array_get(test, 0));
    if (!text_equal(form, "CMD") && !text_equal(form, "CMD-SHELL")) {
        set(writer, out, "healthcheck", json_pack("{sb}", "disable", true));
        return;
    }
    AUTO_JSON json_t *start = through_init(service, "check");
    AUTO_JSON json_t *usual_shell = json_pack("[ss]", "/bin/sh", "-c");
    const json_t *shell = json_object_get(config, "Shell");
    json_t *check = json_pack("{s[s]}", "test", "CMD");
    json_t *words = json_object_get(check, "test");
    writer->failed |= !start || !usual_shell;
    extend(writer, words, start, 0);
    if (text_equal(form, "CMD-SHELL"))
        extend(writer, words, json_array_size(shell) ? shell : usual_shell, 0);
    extend(writer, words, test, 1);
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        if (json_number_at(stated, durations[i]))
            set(writer, check, durations[i], json_sprintf("%lldms", json_number_at(stated, durations[i])));
    copy(writer, check, stated, "retries");
    set(writer, out, "healthcheck", check);
}

static json_t *private_folder(const struct stack *stack, const json_t *mount)
{
    const char *target = json_member_text(mount, "target");
    const char *options = json_member_text(mount, "options");
    if (options)
        return json_sprintf("%s%s%s", target, options[0] ? ":" : "", options);
    return json_sprintf("%s:rw,exec,nosuid,nodev,uid=%u,gid=%u,mode=%llo", target, stack->uid, stack->gid,
                        json_number_at(mount, "mode"));
}

static json_t *declaration(const struct stack *stack, const char *name)
{
    return json_pack("{so sO}", "name", json_sprintf("%s_%s", stack->name, name), "labels",
                     json_object_get(stack->request, "labels"));
}

static void add_mount(struct writer *writer, json_t *out, const json_t *mount)
{
    const char *kind = json_member_text(mount, "kind");
    const char *volume = json_member_text(mount, "name");
    if (text_equal(kind, "private")) {
        append(writer, json_object_get(out, "tmpfs"), private_folder(writer->stack, mount));
        return;
    }
    json_t *entry = json_pack(
        "{ss ss ss sb}", "type", kind, "source", volume ? volume : json_member_text(mount, "source"), "target",
        json_member_text(mount, "target"), "read_only", !json_is_true(json_object_get(mount, "writable")));
    if (json_is_true(json_object_get(mount, "nocopy")))
        set(writer, entry, "volume", json_pack("{sb}", "nocopy", true));
    append(writer, json_object_get(out, "volumes"), entry);
    if (volume)
        set(writer, json_object_get(writer->file, "volumes"), volume, declaration(writer->stack, volume));
}

static void declare_network(struct writer *writer, const char *name)
{
    json_t *network = declaration(writer->stack, name);
    json_t *kind = json_pack("{ss sb sb s{sO}}", "driver", "macvlan", "internal", true, "enable_ipv6", false,
                             "driver_opts", "parent", json_object_get(writer->stack->parents, name));
    writer->failed |= json_object_update_new(network, kind) < 0;
    set(writer, json_object_get(writer->file, "networks"), name, network);
}

/* With a resolver of the service's own loopback, the engine asks none of the host's on its behalf. */
static void add_networks(struct writer *writer, json_t *out, const char *name, const json_t *service)
{
    json_t *networks = json_object();
    const char *hostname = json_member_text(service, "hostname") ? json_member_text(service, "hostname") : name;
    const char *network;
    json_t *aliases;
    json_object_foreach (json_object_get(service, "networks"), network, aliases) {
        set(writer, networks, network, json_pack("{sO}", "aliases", aliases));
        declare_network(writer, network);
    }
    if (json_object_size(networks)) {
        set(writer, out, "networks", networks);
        copy(writer, out, service, "hostname");
    } else {
        json_decref(networks);
        set(writer, out, "network_mode", json_string("none"));
        set(writer, out, "hostname", json_sprintf("%.63s", hostname));
        set(writer, out, "extra_hosts", json_pack("{ss ss}", name, "127.0.0.1", hostname, "127.0.0.1"));
    }
    set(writer, out, "dns", json_pack("[s]", GATE_RESOLVER_ADDRESS));
    set(writer, out, "dns_search", json_pack("[s]", "."));
    set(writer, out, "dns_opt", json_pack("[s]", "ndots:0"));
    set(writer, out, "sysctls",
        json_pack("{ss ss*}", "net.ipv4.ip_unprivileged_port_start", "0", LOOPBACK_IPV6_SETTING,
                  engine_info_loopback_ipv6()));
}

/* The file may lower a limit. One that the engine cannot apply at all is 0 in the request. */
static json_int_t limit_of(const struct stack *stack, const json_t *service, const char *name)
{
    json_int_t planned = json_number_at(json_object_get(stack->request, "limits"), name);
    json_int_t stated = json_number_at(service, name);
    return stated && stated < planned ? stated : planned;
}

static void add_limits(struct writer *writer, json_t *out, const json_t *service)
{
    json_int_t memory_bytes = limit_of(writer->stack, service, "memory_bytes");
    json_int_t milli_cpus = limit_of(writer->stack, service, "milli_cpus");
    json_int_t pids = limit_of(writer->stack, service, "pids");
    json_int_t period_us = engine_limits_cpu_period_us(milli_cpus);
    if (memory_bytes) {
        set(writer, out, "mem_limit", json_integer(memory_bytes));
        set(writer, out, "memswap_limit", json_integer(memory_bytes));
    }
    if (milli_cpus) {
        set(writer, out, "cpu_period", json_integer(period_us));
        set(writer, out, "cpu_quota", json_integer(milli_cpus * period_us / 1000));
    }
    if (pids)
        set(writer, out, "pids_limit", json_integer(pids));
    if (json_number_at(service, "shm_bytes"))
        set(writer, out, "shm_size", json_integer(json_number_at(service, "shm_bytes")));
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

static json_t *generate_service(struct writer *writer, const char *name, json_t *service, bool ordered)
{
    static const char *const as_stated[] = { "user", "working_dir", "read_only", "tty", "stdin_open", "ulimits" };
    const json_t *config = json_object_get(json_object_get(writer->stack->images, name), "Config");
    const json_t *mounts = json_object_get(service, "mounts");
    json_t *out = fixed_part(writer->stack, name, service);
    const char *other;
    json_t *condition;
    for (size_t i = 0; i < COUNT_OF(as_stated); i++)
        copy(writer, out, service, as_stated[i]);
    set(writer, out, "environment", assignments(writer, json_object_get(service, "environment")));
    json_object_foreach (ordered ? json_object_get(service, "depends_on") : NULL, other, condition)
        set(writer, json_object_get(out, "depends_on"), other, json_pack("{sO}", "condition", condition));
    for (size_t i = 0; i < json_array_size(mounts); i++)
        add_mount(writer, out, json_array_get(mounts, i));
    add_command(writer, out, service, config);
    add_healthcheck(writer, out, service, config);
    add_networks(writer, out, name, service);
    add_limits(writer, out, service);
    return out;
}

json_t *generate_stack(const struct stack *stack, bool ordered)
{
    struct writer writer = { stack, .file = json_pack("{s{} s{} s{}}", "services", "volumes", "networks") };
    const char *name;
    json_t *service;
    json_object_foreach (stack->services, name, service)
        set(&writer, json_object_get(writer.file, "services"), name, generate_service(&writer, name, service, ordered));
    return finish(&writer);
}
