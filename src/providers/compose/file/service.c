#include "providers/compose/file/service.h"

#include "base/scope.h"
#include "base/words.h"
#include "providers/compose/file/keys.h"
#include "providers/compose/file/mounts.h"

#include <string.h>

#define HOST_NAMESPACE "it would share a namespace with the host or another container"
#define HOST_DEVICES "it would open the host's devices"
#define HOST_SETTINGS "it would change how the host runs the service"
#define HOST_PROGRAM "it would run something outside the service's walls"
#define BUILD_SECRETS "it would hand the host's keys or files to the build"

/* Docker's own, less NET_RAW, MKNOD and SETFCAP: enough for an image that starts as root and then changes user. */
static const char *const capabilities[] = {
    "AUDIT_WRITE",      "CHOWN",  "DAC_OVERRIDE", "FOWNER", "FSETID",     "KILL",
    "NET_BIND_SERVICE", "SETGID", "SETPCAP",      "SETUID", "SYS_CHROOT", NULL,
};

static int read_each(struct parser *parser, const struct node *node, json_t *into, const char *as, key_reader *read)
{
    size_t count;
    const struct node *items = keys_items_of(node, &count);
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++)
        status = read(parser, &items[i], into, as);
    return status;
}

/* Of an entry in either a list of names or a mapping from them. */
static const char *name_of(const struct node *item)
{
    return item->key ? item->key : item->text;
}

static int read_build(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { "context", .read = keys_read_text },
        { "dockerfile", .read = keys_read_text },
        { "target", .read = keys_read_text },
        { "args", .read = keys_read_pairs },
        { .name = "labels" },
        { .name = "tags" },
        { .name = "cache_from" },
        { .name = "no_cache" },
        { .name = "pull" },
        { .name = "network" },
        { "ssh", .refusal = BUILD_SECRETS },
        { "secrets", .refusal = BUILD_SECRETS },
        { "additional_contexts", .refusal = BUILD_SECRETS },
        { "cache_to", .refusal = "it would write outside the stack" },
        { "privileged", .refusal = HOST_PROGRAM },
        { "entitlements", .refusal = HOST_PROGRAM },
        { 0 },
    };
    json_t *build = keys_member(into, as, json_object);
    int status = node->text ? keys_read_text(parser, node, build, "context") : keys_read(parser, node, keys, build);
    const char *context = json_member_text(build, "context");
    const char *target = json_member_text(build, "target");
    if (status == 0 && context && (strstr(context, "://") || text_after(context, "git@")))
        return refuse(parser, node, "refused, because a build's context must be a folder of the workspace");
    return status == 0 && target ? keys_check_name(parser, node, target) : status;
}

static int read_env_file(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = { { "path", .read = keys_read_text },
                                       { "required", .read = keys_read_switch },
                                       { 0 } };
    AUTO_JSON json_t *file = json_pack("{sb}", "required", true);
    json_t *files = keys_member(into, as, json_array);
    int status = node->text ? keys_read_text(parser, node, file, "path") : keys_read(parser, node, keys, file);
    if (status < 0)
        return status;
    if (!json_object_get(file, "path") || json_array_size(files) == STACK_MAX_ENV_FILES)
        return refuse(parser, node, "expected the paths of at most %d files", STACK_MAX_ENV_FILES);
    return keys_put(parser, files, NULL, take_pointer(&file));
}

static int read_env_files(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_each(parser, node, into, as, read_env_file);
}

static int read_test(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    if (node->text)
        return keys_put(parser, into, as, json_pack("[ss]", "CMD-SHELL", node->text));
    int status = keys_read_words(parser, node, into, as);
    const char *form = status == 0 && node->count ? node->items[0].text : NULL;
    if (status < 0 || text_equal(form, "NONE") ||
        (node->count > 1 && (text_equal(form, "CMD") || text_equal(form, "CMD-SHELL"))))
        return status;
    return refuse(parser, node, "expected text, or a list that starts with CMD, CMD-SHELL or NONE");
}

static int read_healthcheck(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { "test", .read = read_test },
        { "interval", .read = keys_read_duration },
        { "timeout", .read = keys_read_duration },
        { "start_period", .read = keys_read_duration },
        { "retries", .read = keys_read_count },
        { "disable", .read = keys_read_switch },
        { .name = "start_interval" },
        { 0 },
    };
    json_t *check = keys_member(into, as, json_object);
    int status = keys_read(parser, node, keys, check);
    bool disabled = json_is_true(json_object_get(check, "disable"));
    return status == 0 && disabled ? keys_put(parser, into, as, json_pack("{s[s]}", "test", "NONE")) : status;
}

static int read_dependency(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { "condition", .read = keys_read_text }, { .name = "restart" }, { "required", .read = keys_read_switch }, { 0 }
    };
    static const char *const conditions[] = { "service_started", "service_healthy", "service_completed_successfully",
                                              NULL };
    AUTO_JSON json_t *stated = json_pack("{ss}", "condition", conditions[0]);
    int status = keys_check_name(parser, node, name_of(node));
    if (status < 0 || (node->key && (status = keys_read(parser, node, keys, stated)) < 0))
        return status;
    int index = stated ? parse_choice(json_member_text(stated, "condition"), conditions, parser->error)
                       : fail_memory(parser->error);
    if (index < 0)
        return document_blame(&parser->document, node, index, parser->error);
    const struct node *other = node_member(node_member(&parser->document.root, "services"), name_of(node));
    if (json_is_false(json_object_get(stated, "required")) && (!other || node_member(other, "profiles")))
        return 0;
    if (!other)
        return refuse(parser, node, "there is no service '%s' to depend on", name_of(node));
    return keys_put(parser, keys_member(into, as, json_object), name_of(node), json_string(conditions[index]));
}

static int read_dependencies(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return node->text ? refuse(parser, node, "expected a list or a mapping")
                      : read_each(parser, node, into, as, read_dependency);
}

/* Every service on a network is known there by its name, so a link is no more than a dependency. */
static int read_link(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    if (node->key || !node->text || strchr(node->text, ':'))
        return refuse(parser, node, "expected a service's name; for another name, use 'aliases' under 'networks'");
    return json_object_get(json_object_get(into, as), node->text) ? 0 : read_dependency(parser, node, into, as);
}

static int read_links(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_each(parser, node, into, as, read_link);
}

static int read_name(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    int status = keys_check_name(parser, node, node->text);
    return status < 0 ? status : keys_read_text(parser, node, into, as);
}

static int read_aliases(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)as;
    return read_each(parser, node, into, NULL, read_name);
}

static int read_network(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { "aliases", .read = read_aliases },
        { .name = "priority" },
        { "ipv4_address", .refusal = "the engine chooses a stack's addresses: use the service's name" },
        { 0 },
    };
    const char *name = name_of(node);
    int status = keys_check_name(parser, node, name);
    if (status < 0)
        return status;
    if (!text_equal(name, "default") && !node_member(node_member(&parser->document.root, "networks"), name))
        return refuse(parser, node, "the network '%s' is not declared under the file's 'networks'", name);
    json_t *aliases = keys_member(keys_member(into, as, json_object), name, json_array);
    return keys_read(parser, node->key ? node : &(struct node){ 0 }, keys, aliases);
}

static int read_networks(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return node->text ? refuse(parser, node, "expected a list or a mapping")
                      : read_each(parser, node, into, as, read_network);
}

static int read_network_mode(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const char *const modes[] = { "none", "bridge", NULL };
    int mode = parse_choice(node->text ? node->text : "", modes, NULL);
    if (mode < 0)
        return refuse(parser, node, "refused, because " HOST_NAMESPACE);
    return keys_put(parser, into, as, json_boolean(mode == 0));
}

static int read_security_option(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const char *const given[] = { "no-new-privileges", "no-new-privileges:true", "no-new-privileges=true",
                                         NULL };
    (void)into, (void)as;
    if (parse_choice(node->text ? node->text : "", given, NULL) >= 0)
        return 0;
    return refuse(parser, node, "security_opt '%.64s' is refused, because it would lift a wall",
                  node->text ? node->text : "");
}

static int read_security_options(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_each(parser, node, into, as, read_security_option);
}

static int read_ulimit(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = { { "soft", .read = keys_read_count },
                                       { "hard", .read = keys_read_count },
                                       { 0 } };
    AUTO_JSON json_t *limit = json_object();
    if (!text_equal(node->key, "nofile"))
        return keys_put(parser, parser->notices, NULL, json_string("of the stack's ulimits, only nofile is applied"));
    int status = node->text ? keys_read_count(parser, node, limit, "hard") : keys_read(parser, node, keys, limit);
    json_t *hard = json_object_get(limit, "hard");
    json_t *soft = json_object_get(limit, "soft") ? json_object_get(limit, "soft") : hard;
    if (status < 0 || !hard)
        return status;
    return keys_put(parser, into, as, json_pack("{s{sO sO}}", "nofile", "soft", soft, "hard", hard));
}

static int read_ulimits(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    return read_each(parser, node, into, as, read_ulimit);
}

static int read_one_copy(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)into, (void)as;
    return text_equal(node->text, "1") ? 0 : refuse(parser, node, "a sandbox runs one copy of each service");
}

static int read_limits(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { "memory", keys_read_size, .as = "memory_bytes" },
        { "cpus", keys_read_thousandths, .as = "milli_cpus" },
        { "pids", .read = keys_read_count },
        { "devices", .refusal = HOST_DEVICES },
        { 0 },
    };
    AUTO_JSON json_t *unused = json_object();
    return keys_read(parser, node, keys, text_equal(as, "limits") ? into : unused);
}

static int read_resources(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = { { "limits", .read = read_limits },
                                       { "reservations", .read = read_limits },
                                       { 0 } };
    (void)as;
    return keys_read(parser, node, keys, into);
}

static int read_deploy(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { "resources", .read = read_resources },
        { "replicas", .read = read_one_copy },
        { .name = "mode" },
        { .name = "labels" },
        { .name = "placement" },
        { .name = "restart_policy" },
        { .name = "update_config" },
        { .name = "rollback_config" },
        { 0 },
    };
    (void)as;
    return keys_read(parser, node, keys, into);
}

static int note_ports(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)node, (void)into, (void)as;
    return keys_put(parser, parser->notices, NULL,
                    json_string("the stack's 'ports' are not published on the host: use --publish"));
}

static const struct key service_keys[] = {
    { "image", .read = keys_read_text },
    { "build", .read = read_build },
    { "entrypoint", .read = keys_read_words },
    { "command", .read = keys_read_words },
    { "environment", .read = keys_read_pairs },
    { "env_file", read_env_files, .as = "env_files" },
    { "user", .read = keys_read_text },
    { "working_dir", .read = keys_read_text },
    { "hostname", .read = read_name },
    { "container_name", .read = read_name },
    { "read_only", .read = keys_read_switch },
    { "init", .read = keys_read_switch },
    { "tty", .read = keys_read_switch },
    { "stdin_open", .read = keys_read_switch },
    { "healthcheck", .read = read_healthcheck },
    { "depends_on", .read = read_dependencies },
    { "links", read_links, .as = "depends_on" },
    { "profiles", .read = keys_read_words },
    { "volumes", .read = mounts_read_volumes },
    { "tmpfs", .read = mounts_read_tmpfs },
    { "secrets", .read = mounts_read_shared_files },
    { "configs", .read = mounts_read_shared_files },
    { "networks", .read = read_networks },
    { "network_mode", read_network_mode, .as = "offline" },
    { "cap_add", .read = keys_read_words },
    { "cap_drop", .read = keys_read_words },
    { "security_opt", .read = read_security_options },
    { "ulimits", .read = read_ulimits },
    { "shm_size", keys_read_size, .as = "shm_bytes" },
    { "mem_limit", keys_read_size, .as = "memory_bytes" },
    { "cpus", keys_read_thousandths, .as = "milli_cpus" },
    { "pids_limit", keys_read_count, .as = "pids" },
    { "deploy", .read = read_deploy },
    { "scale", .read = read_one_copy },
    { "ports", .read = note_ports },

    /* A restart would mount the workspace's paths anew, and a label may speak to a proxy on the host. */
    { .name = "restart" },
    { .name = "labels" },
    { .name = "annotations" },
    { .name = "logging" },
    { .name = "expose" },
    { .name = "extra_hosts" },
    { .name = "dns" },
    { .name = "dns_search" },
    { .name = "dns_opt" },
    { .name = "domainname" },
    { .name = "platform" },
    { .name = "pull_policy" },
    { .name = "stop_signal" },
    { .name = "stop_grace_period" },
    { .name = "mem_reservation" },
    { .name = "memswap_limit" },
    { .name = "cpu_shares" },
    { .name = "develop" },
    { .name = "attach" },

    { "privileged", .refusal = "it would give the service the whole host" },
    { "pid", .refusal = HOST_NAMESPACE },
    { "ipc", .refusal = HOST_NAMESPACE },
    { "uts", .refusal = HOST_NAMESPACE },
    { "userns_mode", .refusal = HOST_NAMESPACE },
    { "cgroup", .refusal = HOST_NAMESPACE },
    { "devices", .refusal = HOST_DEVICES },
    { "device_cgroup_rules", .refusal = HOST_DEVICES },
    { "gpus", .refusal = HOST_DEVICES },
    { "cgroup_parent", .refusal = HOST_SETTINGS },
    { "runtime", .refusal = HOST_SETTINGS },
    { "sysctls", .refusal = HOST_SETTINGS },
    { "oom_kill_disable", .refusal = HOST_SETTINGS },
    { "oom_score_adj", .refusal = HOST_SETTINGS },
    { "provider", .refusal = HOST_PROGRAM },
    { "models", .refusal = HOST_PROGRAM },
    { "post_start", .refusal = HOST_PROGRAM },
    { "pre_stop", .refusal = HOST_PROGRAM },
    { "use_api_socket", .refusal = "it would hand the engine to the service" },
    { "volumes_from", .refusal = "it would share another container's mounts: use a named volume" },
    { "external_links", .refusal = "it would reach a container outside the stack" },
    { "extends", .refusal = "it would read another file: use a YAML anchor" },
    { "label_file", .refusal = "it would read another file" },
    { 0 },
};

static const char *capability_at(const json_t *list, size_t index)
{
    const char *name = json_string_value(json_array_get(list, index));
    return strncasecmp(name, "CAP_", strlen("CAP_")) == 0 ? name + strlen("CAP_") : name;
}

static bool names_capability(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcasecmp(capability_at(list, i), name) == 0 || strcasecmp(capability_at(list, i), "ALL") == 0)
            return true;
    return false;
}

static bool is_given(const char *capability)
{
    for (const char *const *name = capabilities; *name; name++)
        if (strcasecmp(*name, capability) == 0)
            return true;
    return false;
}

static int resolve_capabilities(struct parser *parser, const struct node *node, json_t *service)
{
    const json_t *added = json_object_get(service, "cap_add");
    json_t *kept = keys_member(service, "capabilities", json_array);
    int status = 0;
    for (size_t i = 0; i < json_array_size(added); i++)
        if (!is_given(capability_at(added, i)))
            return refuse(parser, node_member(node, "cap_add"), "'%.64s' is refused, because it would lift a wall",
                          capability_at(added, i));
    for (const char *const *name = capabilities; status == 0 && *name; name++)
        if (names_capability(added, *name) || !names_capability(json_object_get(service, "cap_drop"), *name))
            status = keys_put(parser, kept, NULL, json_string(*name));
    return status;
}

/* The container's name is the project's to give, but other services may still call it by the file's. */
static int resolve_networks(struct parser *parser, const struct node *node, json_t *service)
{
    json_t *networks = keys_member(service, "networks", json_object);
    json_t *other_name = json_object_get(service, "container_name");
    if (json_object_get(service, "offline") && json_object_size(networks))
        return refuse(parser, node, "give either 'network_mode' or 'networks'");
    if (json_is_true(json_object_get(service, "offline")))
        return 0;
    int status = json_object_size(networks) ? 0 : keys_put(parser, networks, "default", json_array());
    for (void *at = json_object_iter(networks); status == 0 && other_name && at;
         at = json_object_iter_next(networks, at))
        status = keys_put(parser, json_object_iter_value(at), NULL, json_incref(other_name));
    return status;
}

json_t *service_read(struct parser *parser, const struct node *node)
{
    AUTO_JSON json_t *service = parser->service = json_object();
    if (keys_check_name(parser, node, node->key) < 0 || keys_read(parser, node, service_keys, service) < 0 ||
        resolve_capabilities(parser, node, service) < 0 || resolve_networks(parser, node, service) < 0)
        return NULL;
    if (json_object_get(service, "image") || json_object_get(service, "build"))
        return take_pointer(&service);
    (void)refuse(parser, node, "a service needs an 'image' or a 'build'");
    return NULL;
}
