#include "providers/compose/init_spec.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/mount_table.h"
#include "os/places.h"
#include "providers/common/image_system.h"
#include "providers/compose/project.h"
#include "providers/compose/service_init.h"

#include <fcntl.h>
#include <string.h>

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
    for (const struct mount_entry *mount = table->mounts; mount < table->mounts + table->count; mount++) {
        const char *rest = path_relative(mount->point, json_member_text(bind, "source"));
        if (rest && rest[0] &&
            (!json_is_true(json_object_get(bind, "writable")) ||
             has_target(mounts, json_member_text(bind, "target"), rest)))
            return fail(error, CORDON_ERROR_INVALID, "a stack cannot keep '%s' as planned, since it is a mount point",
                        mount->point);
    }
    return 0;
}

static int put_bind(const struct mount_table *table, const json_t *bind, struct buffer *spec, cordon_error *error)
{
    const char *source = json_member_text(bind, "source");
    AUTO_CLOSE int fd = workspace_path_open_path_only(source);
    const struct mount_entry *holder = fd < 0 ? NULL : mount_table_find(table, fd, source);
    char root[PATH_MAX];
    if (!holder || !path_join(root, holder->root, path_relative(source, holder->point)))
        return fail_errno(error, "find the file system of '%s'", source);
    path_clean(root);
    buffer_put_string(spec, json_member_text(bind, "target"));
    buffer_put_string(spec, holder->device);
    buffer_put_string(spec, root);
    return 0;
}

/* A mount there may take the place of a cover, so its place is checked too. */
static bool lies_in_bind(const json_t *mounts, const char *target)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (json_object_get(mount, "source") && path_within(target, json_member_text(mount, "target")))
            return true;
    }
    return false;
}

static int put_mounts(const json_t *mounts, struct buffer *spec, cordon_error *error)
{
    AUTO(mount_table_free) struct mount_table table = { 0 };
    int status = mount_table_read(&table, error);
    for (size_t i = 0; status == 0 && i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (json_object_get(mount, "source")) {
            if ((status = check_beneath(&table, mounts, mount, error)) == 0)
                status = put_bind(&table, mount, spec, error);
        } else if (lies_in_bind(mounts, json_member_text(mount, "target"))) {
            buffer_put_string(spec, json_member_text(mount, "target"));
            buffer_put_string(spec, "");
            buffer_put_string(spec, "");
        }
    }
    return status;
}

/* Only the main service gains the caller's account, whose line is the first of each file. */
static void put_account(const struct project *project, const char *name, struct buffer *spec)
{
    const struct plan *plan = project->plan;
    AUTO(strings_free) struct strings files = { 0 };
    bool is_main = text_equal(name, json_member_text(project->stack, "main"));
    image_system_add_accounts(
        &files, &(struct image_account){ plan->user, project->image_mounts.home, plan->uid, plan->gid, false });
    spec->failed |= files.failed;
    for (size_t i = 1; i < files.count; i += 2) {
        if (is_main)
            buffer_add(spec, files.items[i], strcspn(files.items[i], "\n") + 1);
        buffer_put_string(spec, "");
    }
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

int init_spec_write(const struct project *project, const char *name, json_t *service, cordon_error *error)
{
    AUTO(buffer_free) struct buffer spec = { 0 };
    char digits[16 + 1];
    char path[PATH_MAX];
    put_account(project, name, &spec);
    buffer_put_u8(&spec, writes_to_host(json_object_get(service, "mounts")));
    int status = put_mounts(json_object_get(service, "mounts"), &spec, error);
    if (status < 0 || (status = text_random(digits, sizeof(digits), error)) < 0)
        return status;
    if (spec.failed || json_object_set_new(service, "guest", json_sprintf("/.cordon-%s", digits)) < 0)
        return fail_memory(error);
    if (!text_print(path, sizeof(path), "%s/%s.spec", project->folder, name) ||
        file_replace(AT_FDCWD, path, spec.data, spec.size, 0644) < 0 || chmod(path, 0644) < 0)
        return fail_errno(error, "write '%s'", path);
    if ((status = mount_programs(service, error)) < 0)
        return status;
    return mount_beside_guest(service, path, SERVICE_SPEC_SUFFIX, error);
}
