/* The folders on the way from a private folder down to the workspace or a grant bear the names of the host's own. A
 * write to one would seem to have worked and be lost, so they are read-only. */
#include "plan/steps/steps.h"

#include <string.h>

/* Finds the topmost folder between `holder` and `path` that tools do not need to write. */
static bool find_topmost(const struct entry *holder, const char *path, char out[PATH_MAX])
{
    const char *rest = path_relative(path, holder->path);
    if (!(holder->mode & S_ISVTX)) {
        if (rest[0] == '.' || text_after(rest, HOME_GO_CACHE "/"))
            return false;
        if (text_after(rest, HOME_GO_FOLDER "/"))
            rest += strlen(HOME_GO_FOLDER "/");
    }
    const char *end = strchr(rest, '/');
    return end && text_print(out, PATH_MAX, "%.*s", (int)(end - path), path);
}

static void add_folder(struct view *view, char *path)
{
    const struct entry *present = view_find(view, path);
    /* A denial with nothing to hide would outrank it. */
    if (present && present->idle && strcmp(present->path, path) == 0)
        view->entries[present - view->entries].origin = ORIGIN_PRIVATE;
    view_add(view, (struct entry){ ENTRY_FOLDER, ORIGIN_PARENT, path, .mode = S_IFDIR }, NULL);
}

/* Cargo's folder is scratch wherever in the home the user has put it, also beside the workspace. */
static void add_cargo_home(struct plan *plan)
{
    const char *stated = strings_value(&plan->env, "CARGO_HOME");
    if (!stated)
        return;
    AUTO_RESOLUTION found;
    resolve(stated, &found);
    const struct entry *holder = view_find(&plan->view, found.real);
    if (holder && holder->kind == ENTRY_PRIVATE && path_relative(found.real, holder->path)[0] != '.')
        view_add(&plan->view,
                 (struct entry){ ENTRY_PRIVATE, ORIGIN_PRIVATE, found.real, NULL, true, .mode = S_IFDIR | 01777 },
                 NULL);
}

int step_parents(struct planner *planner, cordon_error *error)
{
    struct view *view = &planner->plan->view;
    size_t count = view->count;
    (void)error;
    add_cargo_home(planner->plan);
    /* While a policy is learnt, copies of the host's files go into these folders. */
    for (size_t i = 0; i < count && !planner->policy->learning; i++) {
        const struct entry *entry = &view->entries[i];
        bool asked_for = entry->origin >= ORIGIN_GIT && entry->origin <= ORIGIN_MOUNT;
        const struct entry *holder = asked_for ? view_mounted_parent(view, entry) : NULL;
        char path[PATH_MAX];
        if (holder && holder->kind == ENTRY_PRIVATE && holder->origin <= ORIGIN_PRIVATE &&
            find_topmost(holder, entry->path, path))
            add_folder(view, path);
    }
    if (view->count > count)
        view_normalize(view);
    return 0;
}
