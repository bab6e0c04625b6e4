#include "providers/compose/binds.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/words.h"
#include "os/descriptors.h"
#include "os/locate.h"
#include "providers/compose/project.h"

#include <fcntl.h>
#include <string.h>

struct binder {
    const struct project *project;
    const json_t *stated; /* the file's own mounts */
    json_t *mounts;       /* those, and what is added */
    cordon_error *error;
};

static const char *target_of(const json_t *mount)
{
    return json_member_text(mount, "target");
}

static bool is_bind(const json_t *mount)
{
    return text_equal(json_member_text(mount, "kind"), "bind");
}

static bool is_writable(const json_t *mount)
{
    return json_is_true(json_object_get(mount, "writable"));
}

/* The innermost of `mounts` at or above `target`, other than `except`; or NULL. */
static const json_t *innermost_mount(const json_t *mounts, const char *target, const json_t *except)
{
    const json_t *holder = NULL;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (mount != except && path_within(target, target_of(mount)) &&
            (!holder || strlen(target_of(mount)) > strlen(target_of(holder))))
            holder = mount;
    }
    return holder;
}

static bool is_guarded(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->guarded_count; i++)
        if (path_within(path, plan->guarded[i].path))
            return true;
    return false;
}

/* The engine would make what is missing as root. */
static int make_missing(const struct plan *plan, const struct workspace_path *resolved, bool folder,
                        cordon_error *error)
{
    struct stat status;
    if (lstat(resolved->source, &status) == 0 || errno != ENOENT)
        return 0;
    if (!resolved->writable || is_guarded(plan, resolved->path))
        return fail(error, CORDON_ERROR_INVALID, "'%s' does not exist, and the sandbox may not make it",
                    resolved->path);
    AUTO_LOCATION location = NO_LOCATION;
    AUTO_CLOSE int root = open_path_only(AT_FDCWD, "/", 0);
    if (locate(root, resolved->source + 1, LOCATE_BENEATH | LOCATE_MAKE_PARENTS, &location) < 0 ||
        (folder ? mkdirat(location.dir, location.name, 0777)
                : mknodat(location.dir, location.name, S_IFREG | 0666, 0)) < 0)
        return fail_errno(error, "make '%s'", resolved->path);
    return 0;
}

static int find_source(const struct binder *binder, json_t *bind)
{
    const struct project *project = binder->project;
    struct workspace_path resolved;
    struct stat file;
    int status =
        workspace_path_resolve(project->plan, project->base, json_member_text(bind, "path"), &resolved, binder->error);
    resolved.writable = status == 0 && resolved.writable && is_writable(bind);
    if (status < 0 || (status = make_missing(project->plan, &resolved, true, binder->error)) < 0)
        return status;
    if (lstat(resolved.source, &file) < 0 || !(S_ISDIR(file.st_mode) || S_ISREG(file.st_mode)))
        return fail(binder->error, CORDON_ERROR_INVALID, "'%s' is neither a file nor a folder", resolved.path);
    json_t *found = json_pack("{ss ss sb sb}", "path", resolved.path, "source", resolved.source, "writable",
                              resolved.writable, "is_file", S_ISREG(file.st_mode));
    if (json_object_update_new(bind, found) < 0)
        return fail(binder->error, CORDON_ERROR_INVALID, "a stack cannot mount '%s', which is not UTF-8",
                    resolved.path);
    return 0;
}

static int make_mount_point(const struct binder *binder, const json_t *mount)
{
    const json_t *holder = innermost_mount(binder->stated, target_of(mount), mount);
    struct workspace_path resolved;
    if (!holder || !is_bind(holder))
        return 0;
    int status = workspace_path_resolve(binder->project->plan, json_member_text(holder, "path"),
                                        path_relative(target_of(mount), target_of(holder)), &resolved, binder->error);
    bool folder = !json_is_true(json_object_get(mount, "is_file"));
    return status < 0 ? status : make_missing(binder->project->plan, &resolved, folder, binder->error);
}

static int add_copy(const struct binder *binder, const json_t *mount, const char *target, bool may_write)
{
    json_t *copy = is_bind(mount)
                       ? json_pack("{ss ss sO sb}", "kind", "bind", "target", target, "source",
                                   json_object_get(mount, "source"), "writable", may_write && is_writable(mount))
                       : json_pack("{ss ss sb sO}", "kind", "private", "target", target, "writable", true, "mode",
                                   json_object_get(mount, "mode"));
    return json_array_append_new(binder->mounts, copy) < 0 ? fail_memory(binder->error) : 0;
}

/* What the file itself mounts within the bind hides as much as a cover would. */
static int add_covers(const struct binder *binder, const json_t *bind)
{
    const json_t *view = binder->project->image_mounts.list;
    int status = 0;
    for (size_t i = 0; status == 0 && i < json_array_size(view); i++) {
        const json_t *cover = json_array_get(view, i);
        const char *rest = path_relative(target_of(cover), json_member_text(bind, "path"));
        char target[PATH_MAX];
        if (!rest || !rest[0])
            continue;
        if (!path_join(target, target_of(bind), rest))
            return fail(binder->error, CORDON_ERROR_INVALID, "the target '%.200s' is too long", target_of(bind));
        if (innermost_mount(binder->stated, target, NULL) == bind)
            status = add_copy(binder, cover, target, is_writable(bind));
    }
    return status;
}

/* The image's accounts stay, for its own programs; the engine supplies the stack's names. */
static bool is_left_to_service(const struct binder *binder, const json_t *mount)
{
    static const char *const own[] = {
        "/.cordon", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/resolv.conf", NULL
    };
    const json_t *stated = innermost_mount(binder->stated, target_of(mount), NULL);
    const json_t *around = stated ? innermost_mount(binder->project->image_mounts.list, target_of(stated), NULL) : NULL;
    return words_contain(own, target_of(mount)) || (stated && text_equal(target_of(stated), target_of(mount))) ||
           (around && is_bind(around));
}

static int add_view(const struct binder *binder)
{
    const json_t *view = binder->project->image_mounts.list;
    int status = 0;
    for (size_t i = 0; status == 0 && i < json_array_size(view); i++) {
        const json_t *mount = json_array_get(view, i);
        if (!is_left_to_service(binder, mount))
            status = add_copy(binder, mount, target_of(mount), true);
    }
    return status;
}

static int add_line_to_error(const json_t *mount, int status, cordon_error *error)
{
    error_prefix(error, "the mount on line %lld", json_integer_value(json_object_get(mount, "line")));
    return status;
}

int binds_resolve(struct project *project, const char *name, json_t *service, cordon_error *error)
{
    json_t *stated = json_object_get(service, "mounts");
    AUTO_JSON json_t *mounts = stated ? json_copy(stated) : json_array();
    const struct binder binder = { project, stated, mounts, error };
    size_t i;
    json_t *mount;
    int status = 0;
    json_array_foreach (stated, i, mount)
        if (is_bind(mount) && (status = find_source(&binder, mount)) < 0)
            return add_line_to_error(mount, status, error);
    json_array_foreach (stated, i, mount)
        if ((status = make_mount_point(&binder, mount)) < 0 ||
            (is_bind(mount) && (status = add_covers(&binder, mount)) < 0))
            return add_line_to_error(mount, status, error);
    if (text_equal(name, json_member_text(project->stack, "main")) && (status = add_view(&binder)) < 0)
        return status;
    if (json_array_size(mounts) > VIEW_MAX_ENTRIES)
        return fail(error, CORDON_ERROR_LIMIT, "it would need more than %d mounts", VIEW_MAX_ENTRIES);
    return json_object_set(service, "mounts", mounts) < 0 ? fail_memory(error) : 0;
}
