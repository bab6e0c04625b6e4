/* Hiding and protecting a host path at every place where the view shows it: its own, and beneath any --mount. */
#include "plan/planner.h"

#include <string.h>

/* Lists the paths inside at which the host's `real` appears. */
static void find_sightings(const struct survey *survey, const char *real, bool writable_only, struct strings *paths)
{
    const struct view *view = &survey->plan->view;
    for (size_t i = 0; i < view->count; i++) {
        const struct entry *entry = &view->entries[i];
        const char *rest = entry->kind == ENTRY_BIND ? path_relative(real, entry->source) : NULL;
        char path[PATH_MAX];
        if (!rest || (writable_only && !entry->writable))
            continue;
        if (!path_join(path, entry->path, rest))
            paths->failed = true;
        else if (view_find(view, path) == entry)
            strings_add(paths, path);
    }
    survey->plan->view.failed |= paths->failed;
}

bool survey_can_write(const struct survey *survey, const char *real)
{
    AUTO(strings_free) struct strings paths = { 0 };
    find_sightings(survey, real, true, &paths);
    return paths.count > 0;
}

/* Binds what the view shows at `path` onto itself. A mount point can be neither removed nor renamed. */
static void bind_in_place(struct survey *survey, const char *path, enum origin origin, bool writable)
{
    const struct entry *holder = view_find(&survey->plan->view, path);
    char source[PATH_MAX];
    struct stat status;
    if (!holder || !entry_source_of(holder, path, source))
        return;
    if (look_status(source, &status) < 0)
        status = (struct stat){ .st_mode = S_IFDIR }; /* on the way to one of folders_to_make */
    view_add(&survey->plan->view,
             (struct entry){ ENTRY_BIND, origin, (char *)path, source, writable, .as_caller = holder->as_caller },
             &status);
}

void cover_pin_parents(struct survey *survey, const char *path)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    while (path_to_parent(folder)) {
        const struct entry *holder = view_find(&survey->plan->view, folder);
        if (!holder || holder->kind != ENTRY_BIND || !holder->writable)
            return;
        if (strcmp(holder->path, folder) != 0)
            bind_in_place(survey, folder, ORIGIN_PIN, true);
    }
}

static void make_read_only(struct survey *survey, const char *real, enum origin origin)
{
    AUTO(strings_free) struct strings paths = { 0 };
    find_sightings(survey, real, true, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        cover_pin_parents(survey, paths.items[i]);
        bind_in_place(survey, paths.items[i], origin, false);
    }
}

static bool only_root_can_read(const struct survey *survey, const struct resolution *found)
{
    if (survey->plan->uid != 0)
        return found->status.st_uid != survey->plan->uid && look_access(found->real, R_OK) < 0 &&
               (!S_ISDIR(found->status.st_mode) || look_access(found->real, X_OK) < 0);
    return !(found->status.st_mode & S_IRWXO);
}

void cover_hidden(struct survey *survey, const struct resolution *found, enum origin origin)
{
    struct view *view = &survey->plan->view;
    AUTO(strings_free) struct strings paths = { 0 };
    find_sightings(survey, found->real, false, &paths);
    if (!strings_contain(&paths, found->real))
        strings_add(&paths, found->real); /* for `explain`, and against toolchains beneath it */
    for (size_t i = 0; i < paths.count; i++) {
        const struct entry *holder = view_find(view, paths.items[i]);
        bool shown = holder && holder->kind == ENTRY_BIND;
        bool root_only = shown && origin != ORIGIN_DENY && !holder->as_caller && only_root_can_read(survey, found);
        cover_pin_parents(survey, paths.items[i]);
        view_add(view, (struct entry){ ENTRY_HIDDEN, origin, paths.items[i], .root_only = root_only }, &found->status);
    }
    for (size_t i = 0; i < found->links.count; i++)
        make_read_only(survey, found->links.items[i], ORIGIN_PROTECT);
    view->failed |= paths.failed;
}

static void guard(struct survey *survey, const char *real, bool set_aside)
{
    struct plan *plan = survey->plan;
    struct stat status = { 0 };
    if (!survey_can_write(survey, real))
        return;
    for (size_t i = 0; i < plan->guarded_count; i++)
        if (strcmp(plan->guarded[i].path, real) == 0)
            return;
    char *path = strdup(real);
    struct guarded_path *guarded = path ? array_append(&plan->guarded, &plan->guarded_count, sizeof(*guarded)) : NULL;
    if (!guarded) {
        free(path);
        plan->view.failed = true;
        return;
    }
    bool existed = look_status(real, &status) == 0;
    *guarded = (struct guarded_path){ path,          set_aside,     existed,        !existed && errno == EACCES,
                                      status.st_dev, status.st_ino, status.st_ctim, NULL };
    char text[PATH_MAX];
    ssize_t length = S_ISLNK(status.st_mode) ? readlink(real, text, sizeof(text)) : -1;
    if (length >= 0 && !(guarded->link_text = strndup(text, (size_t)length)))
        plan->view.failed = true;
}

void cover_protected(struct survey *survey, const struct resolution *found, enum origin origin, bool set_aside)
{
    for (size_t i = 0; i < found->links.count; i++) {
        guard(survey, found->links.items[i], set_aside);
        make_read_only(survey, found->links.items[i], origin);
    }
    if (!strings_contain(&survey->plan->folders_to_make, found->real))
        guard(survey, found->real, set_aside);
    if (!found->cause)
        make_read_only(survey, found->real, origin);
}

void cover_by_default(struct survey *survey, const char *folder, const char *name, bool set_aside)
{
    AUTO_RESOLUTION found;
    resolve_in(folder, name, &found);
    const struct strings *unprotected = &survey->plan->unprotected;
    for (size_t i = 0; i < unprotected->count; i++)
        if (path_within(found.real, unprotected->items[i]) || strings_contain(&found.links, unprotected->items[i]))
            return;
    cover_protected(survey, &found, ORIGIN_PROTECT, set_aside);
}
