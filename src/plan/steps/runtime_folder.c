/* The folder for what running programs keep, such as locks and sockets. The host's leads to its services, so the
 * sandbox gets an empty one of its own. */
#include "os/system_layout.h"
#include "plan/steps/steps.h"

static void add_folder(struct view *view, const char *path, mode_t permissions)
{
    view_add(view,
             (struct entry){ ENTRY_PRIVATE, ORIGIN_SYSTEM, (char *)path, NULL, true, .mode = S_IFDIR | permissions },
             NULL);
}

/* Neither granted nor denied, alone or with what is around it. */
static bool is_free(const struct view *view, const char *path)
{
    const struct entry *entry = view_find(view, path);
    return !entry || (entry->kind == ENTRY_PRIVATE && entry->origin == ORIGIN_SYSTEM);
}

static bool has_entry_within(const struct view *view, const char *path)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (path_within(entry->path, path))
            return true;
    return false;
}

int step_runtime_folder(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    struct view *view = &plan->view;
    char own[PATH_MAX];
    (void)error;
    /* Without mounts it would be the host's, and an image has its own. */
    if (plan->isolation.tier != TIER_PROCESS || !is_free(view, system_layout.runtime_folder))
        return 0;
    add_folder(view, system_layout.runtime_folder, 01777);
    if (is_free(view, system_layout.lock_folder))
        add_folder(view, system_layout.lock_folder, 01777);
    system_layout_user_runtime_folder(plan->inner_uid, own);
    if (is_free(view, own))
        add_folder(view, own, 0700);
    for (const struct system_link *link = system_layout.runtime_links; link->path; link++)
        if (!view_find(view, link->path) && !has_entry_within(view, link->path))
            view_add(
                view,
                (struct entry){ ENTRY_LINK, ORIGIN_SYSTEM, (char *)link->path, (char *)link->text, .mode = S_IFLNK },
                NULL);
    return 0;
}
