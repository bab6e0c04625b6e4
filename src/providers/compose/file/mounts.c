#include "providers/compose/file/mounts.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/words.h"
#include "providers/compose/file/keys.h"

#include <ctype.h>
#include <string.h>

#define SHARES_MOUNTS "mounts would spread between the service and the host"

static int check_target(struct parser *parser, const struct node *node, json_t *mount, const json_t *others)
{
    char target[PATH_MAX];
    const char *stated = json_member_text(mount, "target");
    if (!stated || stated[0] != '/' || strchr(stated, ':') || !text_print(target, sizeof(target), "%s", stated))
        return refuse(parser, node, "a mount's target must be an absolute path with no colon");
    path_clean(target);
    if (!target[1] || path_within(target, "/proc") || path_within(target, "/sys") ||
        (path_within(target, "/dev") && !path_within(target, "/dev/shm")))
        return refuse(parser, node, "nothing can be mounted at '%.200s'", target);
    for (size_t i = 0; i < json_array_size(others); i++)
        if (text_equal(json_member_text(json_array_get(others, i), "target"), target))
            return refuse(parser, node, "'%.200s' is the target of two mounts", target);
    return keys_put(parser, mount, "target", json_string(target));
}

/* Takes `mount`. */
static int add_mount(struct parser *parser, const struct node *node, json_t *mount)
{
    AUTO_JSON json_t *held = mount;
    json_t *mounts = keys_member(parser->service, "mounts", json_array);
    if (json_array_size(mounts) == STACK_MAX_MOUNTS)
        return refuse(parser, node, "a service has at most %d mounts", STACK_MAX_MOUNTS);
    int status = keys_put(parser, mount, "line", json_integer(node->line));
    if (status < 0 || (status = check_target(parser, node, mount, mounts)) < 0)
        return status;
    return keys_put(parser, mounts, NULL, take_pointer(&held));
}

static int add_bind(struct parser *parser, const struct node *node, const char *path, const char *target, bool writable)
{
    if (!path)
        return refuse(parser, node, "a bind needs a source");
    return add_mount(parser, node,
                     json_pack("{ss ss ss* sb}", "kind", "bind", "path", path, "target", target, "writable", writable));
}

/* One with no name is given one, which no file can state, so that it is labelled like the rest. */
static int add_volume(struct parser *parser, const struct node *node, const char *name, const json_t *stated)
{
    if (name && !node_member(node_member(&parser->document.root, "volumes"), name))
        return refuse(parser, node, "the volume '%.64s' is not declared under the file's 'volumes'", name);
    json_t *own_name = name ? json_string(name) : json_sprintf("_%zu", ++parser->unnamed_volumes);
    return add_mount(parser, node,
                     json_pack("{ss so sO* sb sb}", "kind", "volume", "name", own_name, "target",
                               json_object_get(stated, "target"), "writable",
                               !json_is_true(json_object_get(stated, "read_only")), "nocopy",
                               json_is_true(json_object_get(stated, "nocopy"))));
}

static int add_private(struct parser *parser, const struct node *node, const char *target, const char *options)
{
    return add_mount(
        parser, node,
        json_pack("{ss ss* sb ss}", "kind", "private", "target", target, "writable", true, "options", options));
}

/* "z" and "Z" would relabel the host's files, which is not needed: services run without SELinux labels. */
static int read_modes(struct parser *parser, const struct node *node, char *modes, json_t *stated)
{
    static const char *const harmless[] = {
        "rw", "z", "cached", "delegated", "consistent", "private", "rprivate", NULL
    };
    int status = 0;
    for (const char *mode; status == 0 && (mode = strsep(&modes, ","));) {
        if (strcasecmp(mode, "ro") == 0 || strcasecmp(mode, "nocopy") == 0)
            status = keys_put(parser, stated, strlen(mode) == 2 ? "read_only" : "nocopy", json_true());
        else if (parse_choice(mode, harmless, NULL) < 0)
            status = refuse(parser, node, "the mount option '%.64s' is refused: use ro, rw or nocopy", mode);
    }
    return status;
}

static int read_short_form(struct parser *parser, const struct node *node)
{
    AUTO_FREE char *copy = strdup(node->text);
    char *rest = copy;
    const char *source = copy && strchr(copy, ':') ? strsep(&rest, ":") : NULL;
    const char *target = strsep(&rest, ":");
    AUTO_JSON json_t *stated = json_pack("{ss}", "target", target);
    int status = stated ? read_modes(parser, node, rest, stated) : fail_memory(parser->error);
    if (status < 0)
        return status;
    if (source && source[0] && strchr("./~", source[0]))
        return add_bind(parser, node, source, target, !json_object_get(stated, "read_only"));
    return add_volume(parser, node, source, stated);
}

static int read_propagation(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)into, (void)as;
    if (text_equal(node->text, "private") || text_equal(node->text, "rprivate"))
        return 0;
    return refuse(parser, node, "refused, because " SHARES_MOUNTS);
}

static int read_details(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key keys[] = {
        { .name = "create_host_path" },
        { .name = "selinux" },
        { "propagation", .read = read_propagation },
        { "nocopy", .read = keys_read_switch },
        { "size", .read = keys_read_size },
        { "mode", .read = keys_read_text },
        { 0 },
    };
    (void)as;
    return keys_read(parser, node, keys, into);
}

static int add_stated_private(struct parser *parser, const struct node *node, const json_t *stated)
{
    char options[64];
    char *end = "";
    const char *text = json_member_text(stated, "mode");
    /* YAML reads 1777 as decimal, but nobody who writes it means that. */
    unsigned long mode = text ? strtoul(text + (text_after(text, "0o") ? 2 : 0), &end, 8) : 01777;
    if (*end || mode > 07777)
        return refuse(parser, node, "a mode is an octal number, such as 1777");
    text_print(options, sizeof(options), "size=%lld,mode=%lo", json_integer_value(json_object_get(stated, "size")),
               mode);
    return add_private(parser, node, json_member_text(stated, "target"),
                       json_object_get(stated, "size") ? options : strchr(options, ',') + 1);
}

static int read_long_form(struct parser *parser, const struct node *node)
{
    static const struct key keys[] = {
        { "type", .read = keys_read_text },
        { "source", .read = keys_read_text },
        { "target", .read = keys_read_text },
        { "read_only", .read = keys_read_switch },
        { "bind", .read = read_details },
        { "volume", .read = read_details },
        { "tmpfs", .read = read_details },
        { .name = "consistency" },
        { 0 },
    };
    static const char *const types[] = { "bind", "volume", "tmpfs", NULL };
    AUTO_JSON json_t *stated = json_object();
    int status = keys_read(parser, node, keys, stated);
    if (status < 0)
        return status;
    const char *source = json_member_text(stated, "source");
    const char *type = json_member_text(stated, "type");
    switch (parse_choice(type ? type : "", types, NULL)) {
    case 0:
        return add_bind(parser, node, source, json_member_text(stated, "target"),
                        !json_is_true(json_object_get(stated, "read_only")));
    case 1:
        return add_volume(parser, node, source, stated);
    case 2:
        return add_stated_private(parser, node, stated);
    default:
        return refuse(parser, node, "a mount's type must be bind, volume or tmpfs");
    }
}

int mounts_read_volumes(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)into, (void)as;
    int status = node->kind == NODE_LIST ? 0 : refuse(parser, node, "expected a list");
    for (const struct node *item = node->items; status == 0 && item < node->items + node->count; item++)
        status = item->text ? read_short_form(parser, item) : read_long_form(parser, item);
    return status;
}

/* The engine would take others too, such as "dev" and "rshared". */
static bool is_tmpfs_option(const char *option)
{
    static const char *const flags[] = { "rw", "ro", "exec", "noexec", "nosuid", "nodev", NULL };
    static const char *const numbers[] = { "size=", "mode=", "uid=", "gid=" };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *value = text_after(option, numbers[i]);
        if (value)
            return isdigit((unsigned char)value[0]) && !value[strspn(value, "0123456789kKmMgG")];
    }
    return words_contain(flags, option);
}

static int read_one_tmpfs(struct parser *parser, const struct node *node)
{
    if (!node->text)
        return refuse(parser, node, "expected a path");
    AUTO_FREE char *copy = strdup(node->text);
    char *rest = copy;
    const char *target = strsep(&rest, ":");
    const char *options = rest ? node->text + (rest - copy) : "";
    for (const char *option; (option = strsep(&rest, ","));)
        if (!is_tmpfs_option(option))
            return refuse(parser, node, "the tmpfs option '%.64s' is refused", option);
    return copy ? add_private(parser, node, target, options) : fail_memory(parser->error);
}

int mounts_read_tmpfs(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    size_t count;
    const struct node *items = keys_items_of(node, &count);
    int status = 0;
    (void)into, (void)as;
    for (size_t i = 0; status == 0 && i < count; i++)
        status = read_one_tmpfs(parser, &items[i]);
    return status;
}

static int read_shared_file(struct parser *parser, const struct node *node, const char *section)
{
    static const struct key keys[] = { { "source", .read = keys_read_text },
                                       { "target", .read = keys_read_text },
                                       { .name = "uid" },
                                       { .name = "gid" },
                                       { .name = "mode" },
                                       { 0 } };
    AUTO_JSON json_t *stated = json_object();
    int status = node->text ? keys_read_text(parser, node, stated, "source") : keys_read(parser, node, keys, stated);
    const char *name = json_member_text(stated, "source");
    if (status < 0 || (status = keys_check_name(parser, node, name)) < 0)
        return status;
    const struct node *file = node_member(node_member(node_member(&parser->document.root, section), name), "file");
    if (!file || !file->text)
        return refuse(parser, node, "'%s' is not declared with a 'file' under the file's '%s'", name, section);
    char target[PATH_MAX] = "";
    path_join(target, text_equal(section, "secrets") ? "/run/secrets" : "/",
              json_member_text(stated, "target") ? json_member_text(stated, "target") : name);
    return add_bind(parser, node, file->text, target, false);
}

/* Secrets and configs are read-only binds, as they are to Compose. */
int mounts_read_shared_files(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)into;
    int status = node->kind == NODE_LIST ? 0 : refuse(parser, node, "expected a list");
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = read_shared_file(parser, &node->items[i], as);
    return status;
}
