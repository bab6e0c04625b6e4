/* Every entry needs a place to be mounted on, and Cordon makes no placeholder among the host's files. */
#include "plan/steps/steps.h"

#include <string.h>

/* Replaces the read-only folder at `path` by a made-up one with the same contents, which then has room for more. */
static int expand_folder(struct planner *planner, const struct entry *holder, const char *path, cordon_error *error)
{
    struct view *view = &planner->plan->view;
    struct entry model = *holder;
    char folder[PATH_MAX];
    AUTO_CLOSEDIR DIR *listing = entry_source_of(holder, path, folder) ? host_lookup_listing(folder) : NULL;
    if (!listing)
        return fail_errno(error, "make room for a mount in '%s'", path);
    if (strcmp(holder->path, path) == 0)
        view->entries[holder - view->entries].kind = ENTRY_FOLDER;
    else
        view_add(view, (struct entry){ ENTRY_FOLDER, model.origin, (char *)path, .mode = S_IFDIR }, NULL);
    for (struct dirent *child; !view->failed && (child = host_lookup_next(listing, folder));) {
        char inside[PATH_MAX];
        char source[PATH_MAX];
        struct stat status;
        if (!path_join(inside, path, child->d_name) || !path_join(source, folder, child->d_name) ||
            host_lookup_status(source, &status) < 0)
            continue;
        model.path = inside;
        model.source = source;
        model.kind = S_ISLNK(status.st_mode) ? ENTRY_LINK : ENTRY_BIND;
        ssize_t length =
            model.kind == ENTRY_LINK ? readlinkat(dirfd(listing), child->d_name, source, PATH_MAX - 1) : -1;
        if (length >= 0)
            source[length] = '\0';
        const struct entry *other = view_find(view, inside);
        if (!other || strcmp(other->path, inside) != 0)
            view_add(view, model, &status);
    }
    return 0;
}

/* Returns 1 if the view was changed. */
static int find_place(struct planner *planner, const struct entry *entry, cordon_error *error)
{
    const struct entry *holder = view_parent(&planner->plan->view, entry);
    char path[PATH_MAX];
    char source[PATH_MAX];
    struct stat status;
    if (!holder || holder->copy_on_write || entry->inherited || entry->kind == ENTRY_HIDDEN ||
        !entry_source_of(holder, entry->path, source))
        return 0;
    if (host_lookup_status(source, &status) == 0)
        return S_ISDIR(status.st_mode) == S_ISDIR(entry->mode)
                   ? 0
                   : fail(error, CORDON_ERROR_INVALID, "cannot mount a %s over '%s', which is not one",
                          S_ISDIR(entry->mode) ? "folder" : "file", entry->path);
    if (holder->writable)
        return fail(error, CORDON_ERROR_INVALID,
                    "cannot mount at '%s': it does not exist, and Cordon leaves no placeholder in a writable folder; "
                    "create it first",
                    entry->path);
    text_print(path, sizeof(path), "%s", entry->path);
    while (path_to_parent(path) && entry_source_of(holder, path, source) && host_lookup_status(source, &status) < 0)
        continue;
    int expanded = expand_folder(planner, holder, path, error);
    return expanded < 0 ? expanded : 1;
}

int step_mount_points(struct planner *planner, cordon_error *error)
{
    struct view *view = &planner->plan->view;
    view_normalize(view);
    for (size_t i = 0; i < view->count && !view->failed; i++) {
        int changed = find_place(planner, &view->entries[i], error);
        if (changed < 0)
            return changed;
        if (changed)
            return step_mount_points(planner, error);
    }
    return 0;
}
