/* The policy's own path rules. */
#include "plan/path_typos.h"
#include "plan/planner.h"

#include <string.h>

static int check_source(struct survey *survey, const char *key, const char *path, const struct resolution *found,
                        cordon_error *error)
{
    if (found->cause)
        return fail(error, CORDON_ERROR_INVALID, "%s: cannot use '%s': %s", key, path, strerror(found->cause));
    const char *planted = survey_planted_link(survey, found);
    if (planted)
        return fail(
            error, CORDON_ERROR_REFUSED,
            "%s: '%s' leads out of a writable folder through the link '%s', which a sandbox could have made; if "
            "you mean it, name '%s' itself",
            key, path, planted, found->real);
    if (S_ISCHR(found->status.st_mode) || S_ISBLK(found->status.st_mode) || strcmp(found->real, "/dev") == 0)
        return fail(error, CORDON_ERROR_REFUSED, "%s: '%s' is a device: grant one with --device", key, path);
    if (path_within(found->real, "/proc"))
        return fail(error, CORDON_ERROR_REFUSED, "%s: '%s' is in the host's /proc, which cannot be granted", key, path);
    if (!config_allows_source(&survey->plan->config, found->real))
        return fail(error, CORDON_ERROR_REFUSED, "%s: '%s' is outside the deployment config's mount_roots", key,
                    found->real);
    if (survey_writable_link(survey, found))
        strings_add(&survey->linked, found->real);
    return 0;
}

static int grant_all(struct survey *survey, const struct strings *paths, enum origin origin, cordon_error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_RESOLUTION found;
        resolve_in(survey->base, paths->items[i], &found);
        int status = check_source(survey, origin_name(origin), paths->items[i], &found, error);
        if (status < 0)
            return status;
        show_found(survey, &found, origin, origin == ORIGIN_WRITE);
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
    const char *target = access_mode ? memrchr(text, ':', (size_t)(access_mode - text)) : NULL;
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

static int grant_mount(struct survey *survey, const char *text, cordon_error *error)
{
    struct mount mount;
    if (!split_mount(text, &mount))
        return fail(error, CORDON_ERROR_INVALID, "mount: '%s' is not SOURCE:TARGET[:ro|:rw]", text);
    follow_shown_links(&survey->plan->view, mount.target);
    if (strcmp(mount.target, "/") == 0 || strcmp(mount.target, "/dev") == 0 || path_within(mount.target, "/proc"))
        return fail(error, CORDON_ERROR_INVALID, "mount: nothing can be mounted at '%s'", mount.target);
    AUTO_RESOLUTION found;
    resolve_in(survey->base, mount.source, &found);
    int status = check_source(survey, "mount", mount.source, &found, error);
    if (status < 0)
        return status;
    const struct entry *other = view_find(&survey->plan->view, mount.target);
    if (other && other->origin == ORIGIN_MOUNT && strcmp(other->path, mount.target) == 0 &&
        strcmp(other->source, found.real) != 0)
        return fail(error, CORDON_ERROR_INVALID, "mount: both '%s' and '%s' are to be at '%s'", other->source,
                    found.real, mount.target);
    view_add(&survey->plan->view,
             (struct entry){ ENTRY_BIND, ORIGIN_MOUNT, mount.target, found.real, mount.writable,
                             .as_caller = survey_reaches_as_caller(survey, &found, ORIGIN_MOUNT, mount.writable) },
             &found.status);
    return 0;
}

static void note_real(const struct survey *survey, const char *path, struct strings *list)
{
    AUTO_RESOLUTION found;
    resolve_in(survey->base, path, &found);
    strings_add(list, found.real);
}

int survey_grants(struct survey *survey, cordon_error *error)
{
    const cordon_policy *policy = survey->policy;
    struct mount mount;
    for (size_t i = 0; i < policy->write.count; i++)
        note_real(survey, policy->write.items[i], &survey->writable);
    for (size_t i = 0; i < policy->mount.count; i++)
        if (split_mount(policy->mount.items[i], &mount) && mount.writable)
            note_real(survey, mount.source, &survey->writable);

    int status = grant_all(survey, &policy->write, ORIGIN_WRITE, error);
    if (status == 0)
        status = grant_all(survey, &policy->read, ORIGIN_READ, error);
    for (size_t i = 0; status == 0 && i < policy->mount.count; i++)
        status = grant_mount(survey, policy->mount.items[i], error);
    return status;
}

/* An exception within a protected folder. */
static void reopen(struct survey *survey, const char *real)
{
    const struct entry *holder = view_find(&survey->plan->view, real);
    while (holder && holder->origin == ORIGIN_PIN)
        holder = view_parent(&survey->plan->view, holder);
    if (!holder || holder->origin != ORIGIN_PROTECT || strcmp(holder->path, real) == 0 || !survey_shows(survey, real))
        return;
    AUTO_RESOLUTION found;
    if (resolve(real, &found) && found.links.count == 0)
        show_found(survey, &found, ORIGIN_WRITE, true);
}

/* A restriction may also name a place inside, beneath a --mount. */
static bool resolve_restricted(const struct survey *survey, const char *path, struct resolution *found)
{
    char source[PATH_MAX];
    bool exists = resolve_in(survey->base, path, found);
    const struct entry *holder = view_find(&survey->plan->view, found->real);
    if (!holder || !entry_source_of(holder, found->real, source) || strcmp(source, found->real) == 0)
        return exists;
    resolution_free(found);
    return resolve(source, found);
}

static int protect_stated(struct survey *survey, cordon_error *error)
{
    for (size_t i = 0; i < survey->policy->protect.count; i++) {
        AUTO_RESOLUTION found;
        resolve_restricted(survey, survey->policy->protect.items[i], &found);
        if (refuse_slip(survey->policy, survey->base, "protect", survey->policy->protect.items[i], &found, error) < 0)
            return -CORDON_ERROR_INVALID;
        cover_protected(survey, &found, ORIGIN_PROTECT, false);
    }
    return 0;
}

static int deny(struct survey *survey, const char *path, cordon_error *error)
{
    AUTO_RESOLUTION found;
    bool exists = resolve_restricted(survey, path, &found);
    if (path_within(found.real, "/proc"))
        return fail(error, CORDON_ERROR_INVALID, "deny: '%s' is in /proc, where nothing can be hidden", path);
    if (exists) {
        cover_hidden(survey, &found, ORIGIN_DENY);
        return 0;
    }
    if (found.cause != ENOENT && found.cause != ENOTDIR && found.cause != EACCES)
        return fail(error, CORDON_ERROR_INVALID, "deny: cannot use '%s': %s", path, strerror(found.cause));
    if (refuse_slip(survey->policy, survey->base, "deny", path, &found, error) < 0)
        return -CORDON_ERROR_INVALID;
    cover_protected(survey, &found, ORIGIN_PROTECT, false);
    return 0;
}

/* The denied path that the grant lies in, or the protected one that it would open; or NULL. */
static const char *restriction_around(const struct plan *plan, const struct entry *grant)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->origin == ORIGIN_DENY && path_within(grant->source, entry->path))
            return entry->path;
    for (size_t i = 0; grant->writable && i < plan->guarded_count; i++)
        if (path_within(grant->source, plan->guarded[i].path))
            return plan->guarded[i].path;
    return NULL;
}

/* The more specific rule wins, so a link need not leave its folder to widen the sandbox. */
static int check_linked_grants(const struct survey *survey, cordon_error *error)
{
    const struct view *view = &survey->plan->view;
    for (const struct entry *grant = view->entries; grant < view->entries + view->count; grant++) {
        bool linked = grant->kind == ENTRY_BIND && grant->origin >= ORIGIN_WRITE && grant->origin <= ORIGIN_MOUNT &&
                      strings_contain(&survey->linked, grant->source);
        const char *restricted = linked ? restriction_around(survey->plan, grant) : NULL;
        if (restricted)
            return fail(error, CORDON_ERROR_REFUSED,
                        "%s: a link, which a sandbox could have made, leads into the denied or protected '%s'; if you "
                        "mean it, name '%s' itself",
                        origin_name(grant->origin), restricted, grant->source);
    }
    return 0;
}

/* An empty workspace is the sandbox's own, and a relative path would quietly mean the host's folder instead. */
static int check_relative(const struct survey *survey, const char *key, const struct strings *paths,
                          cordon_error *error)
{
    for (size_t i = 0; survey->plan->workspace_is_empty && i < paths->count; i++)
        if (paths->items[i][0] != '/')
            return fail(error, CORDON_ERROR_INVALID, "%s: '%s' starts from the workspace, which is an empty one", key,
                        paths->items[i]);
    return 0;
}

int survey_restrictions(struct survey *survey, cordon_error *error)
{
    const cordon_policy *policy = survey->policy;
    const struct view *view = &survey->plan->view;
    int status = check_relative(survey, "deny", &policy->deny, error);
    if (status < 0 || (status = check_relative(survey, "protect", &policy->protect, error)) < 0)
        return status;
    for (size_t i = 0, count = view->count; i < count; i++)
        if (view->entries[i].origin == ORIGIN_READ && view->entries[i].kind == ENTRY_BIND)
            cover_pin_parents(survey, view->entries[i].path);
    for (size_t i = 0; i < policy->files.count; i++)
        cover_by_default(survey, "/", policy->files.items[i], false);
    if (status == 0)
        status = protect_stated(survey, error);
    for (size_t i = 0; i < survey->plan->unprotected.count; i++)
        reopen(survey, survey->plan->unprotected.items[i]);
    if (status == 0 && survey->plan->unprotected.count)
        status = protect_stated(survey, error); /* what lies within an exception has only now become writable */
    for (size_t i = 0; status == 0 && i < policy->deny.count; i++)
        status = deny(survey, policy->deny.items[i], error);
    return status < 0 ? status : check_linked_grants(survey, error);
}
