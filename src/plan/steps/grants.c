/* The policy's --read, --write and --mount. */
#include "os/system_layout.h"
#include "plan/new_grant.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

#include <string.h>

static int check_source(struct planner *planner, const char *key, const char *path, const struct resolution *found,
                        cordon_error *error)
{
    if (found->cause)
        return fail(error, CORDON_ERROR_INVALID, "%s: cannot use '%s': %s", key, path, strerror(found->cause));
    const char *planted = planner_planted_link(planner, found);
    if (planted)
        return fail(
            error, CORDON_ERROR_REFUSED,
            "%s: '%s' leads out of a writable folder through the link '%s', which a sandbox could have made; if "
            "you mean it, name '%s' itself",
            key, path, planted, found->real);
    if (S_ISCHR(found->status.st_mode) || S_ISBLK(found->status.st_mode) ||
        strcmp(found->real, system_layout.device_folder) == 0)
        return fail(error, CORDON_ERROR_REFUSED, "%s: '%s' is a device: grant one with --device", key, path);
    if (system_layout_is_process_path(found->real))
        return fail(error, CORDON_ERROR_REFUSED, "%s: '%s' is in the host's /proc, which cannot be granted", key, path);
    if (!config_allows_source(&planner->plan->config, found->real))
        return fail(error, CORDON_ERROR_REFUSED, "%s: '%s' is outside the deployment config's mount_roots", key,
                    found->real);
    if (planner_writable_link(planner, found))
        strings_add(&planner->linked, found->real);
    return 0;
}

static int grant_all(struct planner *planner, const struct strings *paths, enum origin origin, cordon_error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_RESOLUTION found;
        resolve_in(planner->base, paths->items[i], &found);
        bool is_new = origin == ORIGIN_WRITE && found.cause == ENOENT;
        int status = is_new ? new_grant_plan(planner, paths->items[i], &found, error) : 0;
        if (status < 0 || (status = check_source(planner, origin_name(origin), paths->items[i], &found, error)) < 0)
            return status;
        show_found(planner, &found, origin, origin == ORIGIN_WRITE);
    }
    return 0;
}

struct mount {
    char source[PATH_MAX], target[PATH_MAX];
    bool writable;
};

static bool split_mount(const char *text, struct mount *mount)
{
    const char *access_mode = strrchr(text, ':');
    const char *target = NULL;
    for (const char *at = strchr(text, ':'); at != access_mode; at = strchr(at + 1, ':'))
        target = at;
    mount->writable = text_equal(access_mode, ":rw");
    if (!target || !text_print(mount->source, PATH_MAX, "%.*s", (int)(target - text), text) ||
        !text_print(mount->target, PATH_MAX, "%.*s", (int)(access_mode - target - 1), target + 1))
        return false;
    path_clean(mount->target);
    return true;
}

/* A target may be named through a link that the sandbox has too, such as the one that the user came in by. */
static void follow_shown_links(const struct view *view, char target[PATH_MAX])
{
    for (const struct entry *link = view->entries; link < view->entries + view->count; link++) {
        const char *rest = link->kind == ENTRY_LINK ? path_relative(target, link->path) : NULL;
        char moved[PATH_MAX];
        if (!rest || !rest[0] || link->origin != ORIGIN_WORKSPACE)
            continue;
        AUTO_RESOLUTION found;
        if (resolve(link->path, &found) && path_join(moved, found.real, rest))
            memcpy(target, moved, strlen(moved) + 1);
    }
}

static int grant_mount(struct planner *planner, const char *text, cordon_error *error)
{
    struct mount mount;
    if (!split_mount(text, &mount))
        return fail(error, CORDON_ERROR_INVALID, "mount: '%s' is not SOURCE:TARGET[:ro|:rw]", text);
    follow_shown_links(&planner->plan->view, mount.target);
    if (strcmp(mount.target, "/") == 0 || strcmp(mount.target, system_layout.device_folder) == 0 ||
        system_layout_is_process_path(mount.target))
        return fail(error, CORDON_ERROR_INVALID, "mount: nothing can be mounted at '%s'", mount.target);
    AUTO_RESOLUTION found;
    resolve_in(planner->base, mount.source, &found);
    int status = check_source(planner, "mount", mount.source, &found, error);
    if (status < 0)
        return status;
    const struct entry *other = view_find(&planner->plan->view, mount.target);
    if (other && other->origin == ORIGIN_MOUNT && strcmp(other->path, mount.target) == 0 &&
        strcmp(other->source, found.real) != 0)
        return fail(error, CORDON_ERROR_INVALID, "mount: both '%s' and '%s' are to be at '%s'", other->source,
                    found.real, mount.target);
    view_add(&planner->plan->view,
             (struct entry){ ENTRY_BIND, ORIGIN_MOUNT, mount.target, found.real, mount.writable,
                             .as_caller = show_reaches_as_caller(planner, &found, ORIGIN_MOUNT, mount.writable) },
             &found.status);
    return 0;
}

static void note_real(const struct planner *planner, const char *path, struct strings *list)
{
    AUTO_RESOLUTION found;
    resolve_in(planner->base, path, &found);
    strings_add(list, found.real);
}

int step_grants(struct planner *planner, cordon_error *error)
{
    const cordon_policy *policy = planner->policy;
    struct mount mount;
    for (size_t i = 0; i < policy->write.count; i++)
        note_real(planner, policy->write.items[i], &planner->writable);
    for (size_t i = 0; i < policy->mount.count; i++)
        if (split_mount(policy->mount.items[i], &mount) && mount.writable)
            note_real(planner, mount.source, &planner->writable);

    int status = grant_all(planner, &policy->write, ORIGIN_WRITE, error);
    if (status == 0)
        status = grant_all(planner, &policy->read, ORIGIN_READ, error);
    for (size_t i = 0; status == 0 && i < policy->mount.count; i++)
        status = grant_mount(planner, policy->mount.items[i], error);
    return status;
}
