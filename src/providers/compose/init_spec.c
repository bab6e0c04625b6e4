/* What cordon-service-init is to find in a service. The format is in compose.h. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/places.h"
#include "providers/compose/compose.h"
#include "providers/compose/mount_table.h"
#include "providers/compose/project.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_FDINFO_BYTES = 4096 };

static const struct mounted *mount_holding(const struct mount_table *table, const char *source)
{
    AUTO(buffer_free) struct buffer info = { 0 };
    AUTO_CLOSE int fd = open_plainly(source, O_PATH);
    char path[64];
    text_print(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    if (fd < 0 || file_read(AT_FDCWD, path, MAX_FDINFO_BYTES, &info) < 0)
        return NULL;
    errno = ENOENT;
    for (const struct mounted *mount = table->mounts; mount < table->mounts + table->count; mount++) {
        char line[64];
        text_print(line, sizeof(line), "\nmnt_id:\t%s\n", mount->id);
        if (info.size && strstr(info.data, line) && path_within(source, mount->point))
            return mount;
    }
    return NULL;
}

static bool has_target(const json_t *mounts, const char *folder, const char *rest)
{
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (text_equal(path_relative(json_member_text(json_array_get(mounts, i), "target"), folder), rest))
            return true;
    return false;
}

/* Compose can only bind a folder with all that is mounted beneath it, which the engine then leaves writable. */
static int check_beneath(const struct mount_table *table, const json_t *mounts, const json_t *bind, cordon_error *error)
{
    for (const struct mounted *mount = table->mounts; mount < table->mounts + table->count; mount++) {
        const char *rest = path_relative(mount->point, json_member_text(bind, "source"));
        if (rest && rest[0] &&
            (!json_is_true(json_object_get(bind, "writable")) ||
             has_target(mounts, json_member_text(bind, "target"), rest)))
            return fail(error, CORDON_ERROR_INVALID, "a stack cannot keep '%s' as planned, since it is a mount point",
                        mount->point);
    }
    return 0;
}

static int order_bind(const struct mount_table *table, const json_t *bind, struct buffer *orders, cordon_error *error)
{
    const char *source = json_member_text(bind, "source");
    const struct mounted *holder = mount_holding(table, source);
    char root[PATH_MAX];
    if (!holder || !path_join(root, holder->root, path_relative(source, holder->point)))
        return fail_errno(error, "find the file system of '%s'", source);
    path_clean(root);
    buffer_put_string(orders, json_member_text(bind, "target"));
    buffer_put_string(orders, holder->device);
    buffer_put_string(orders, root);
    return 0;
}

/* There it may stand in for a cover. */
static bool lies_in_bind(const json_t *mounts, const char *target)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (json_object_get(mount, "source") && path_within(target, json_member_text(mount, "target")))
            return true;
    }
    return false;
}

static int order_mounts(const json_t *mounts, struct buffer *orders, cordon_error *error)
{
    AUTO(mount_table_free) struct mount_table table = { 0 };
    int status = mount_table_read(&table, error);
    for (size_t i = 0; status == 0 && i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (json_object_get(mount, "source")) {
            if ((status = check_beneath(&table, mounts, mount, error)) == 0)
                status = order_bind(&table, mount, orders, error);
        } else if (lies_in_bind(mounts, json_member_text(mount, "target"))) {
            buffer_put_string(orders, json_member_text(mount, "target"));
            buffer_put_string(orders, "");
            buffer_put_string(orders, "");
        }
    }
    return status;
}

static void order_line(struct buffer *orders, const struct buffer *lines, bool wanted)
{
    if (wanted && lines->size)
        buffer_add(orders, lines->data, strcspn(lines->data, "\n") + 1);
    buffer_put_string(orders, "");
}

static void order_account(const struct project *project, const char *name, struct buffer *orders)
{
    AUTO(buffer_free) struct buffer users = { 0 };
    AUTO(buffer_free) struct buffer groups = { 0 };
    bool is_main = text_equal(name, json_member_text(project->stack, "main"));
    layout_accounts(project->plan, project->layout.home, false, &users, &groups);
    order_line(orders, &users, is_main);
    order_line(orders, &groups, is_main);
}

static bool writes_to_host(const json_t *mounts)
{
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (json_object_get(json_array_get(mounts, i), "source") &&
            json_is_true(json_object_get(json_array_get(mounts, i), "writable")))
            return true;
    return false;
}

static int mount_beside_guest(json_t *service, const char *source, const char *suffix, cordon_error *error)
{
    char real[PATH_MAX];
    if (!realpath(source, real))
        return fail_errno(error, "find '%s'", source);
    json_t *mount = json_pack("{ss ss ss+ sb}", "kind", "bind", "source", real, "target",
                              json_member_text(service, "guest"), suffix, "writable", false);
    return json_array_append_new(json_object_get(service, "mounts"), mount) < 0 ? fail_memory(error) : 0;
}

static int mount_programs(json_t *service, cordon_error *error)
{
    char path[PATH_MAX];
    int status = place_program(GUEST_PROGRAM, path, error);
    if (status < 0 || (status = mount_beside_guest(service, path, "", error)) < 0 ||
        (status = helper_program(SERVICE_INIT_JOB, path, error)) < 0)
        return status;
    return mount_beside_guest(service, path, SERVICE_INIT_SUFFIX, error);
}

int orders_give(const struct project *project, const char *name, json_t *service, cordon_error *error)
{
    AUTO(buffer_free) struct buffer orders = { 0 };
    char digits[16 + 1];
    char path[PATH_MAX];
    order_account(project, name, &orders);
    buffer_put_u8(&orders, writes_to_host(json_object_get(service, "mounts")));
    int status = order_mounts(json_object_get(service, "mounts"), &orders, error);
    if (status < 0 || (status = text_random(digits, sizeof(digits), error)) < 0)
        return status;
    if (orders.failed || json_object_set_new(service, "guest", json_sprintf("/.cordon-%s", digits)) < 0)
        return fail_memory(error);
    if (!text_print(path, sizeof(path), "%s/%s.orders", project->folder, name) ||
        file_replace(AT_FDCWD, path, orders.data, orders.size, 0644) < 0 || chmod(path, 0644) < 0)
        return fail_errno(error, "write '%s'", path);
    if ((status = mount_programs(service, error)) < 0)
        return status;
    return mount_beside_guest(service, path, SERVICE_ORDERS_SUFFIX, error);
}
