/* A tenant's volumes. Each is a private folder whose files the server keeps. No program of the host's obeys them, so
 * they need no guard. */
#include "os/system_layout.h"
#include "plan/steps/steps.h"

/* The system's folders are as on the host, whether they are bound or lie beneath a private root. */
static bool leads_through_folders(const struct view *view, const char *path)
{
    const struct entry *parent = view_find(view, path);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_LINK && path_within(path, entry->path))
            return false;
    if (!parent || parent->origin != ORIGIN_SYSTEM)
        return !parent || (parent->kind != ENTRY_HIDDEN && parent->kind != ENTRY_FILE);
    AUTO_RESOLUTION found;
    resolve(path, &found);
    return !found.links.count && found.cause != ENOTDIR;
}

/* What is mounted in a volume would be mounted on whatever another sandbox has put there. */
static int check_place(const struct view *view, const char *path, cordon_error *error)
{
    const struct entry *parent = view_find(view, path);
    if (path_within(path, system_layout.device_folder) || system_layout_is_process_path(path))
        return fail(error, CORDON_ERROR_INVALID, "no volume can be mounted at '%.200s'", path);
    if (parent && parent->is_volume)
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is in another volume", path);
    if (!leads_through_folders(view, path))
        return fail(error, CORDON_ERROR_INVALID, "the way to '%.200s' has a link, or is not made of folders", path);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (path_within(entry->path, path))
            return fail(error, CORDON_ERROR_INVALID,
                        "a volume at '%.200s' would cover the sandbox's own files: choose a new folder", path);
    return 0;
}

int step_volumes(struct planner *planner, cordon_error *error)
{
    const struct strings *volumes = &planner->policy->volumes;
    struct plan *plan = planner->plan;
    for (size_t i = 0; i + 1 < volumes->count; i += 2) {
        char *path = volumes->items[i + 1];
        AUTO_RESOLUTION found;
        if (!resolve(volumes->items[i], &found))
            return fail(error, CORDON_ERROR_NOT_FOUND, "the volume for '%.200s' is not on this host", path);
        int status = check_place(&plan->view, path, error);
        if (status < 0)
            return status;
        view_add(&plan->view,
                 (struct entry){ ENTRY_PRIVATE, ORIGIN_MOUNT, path, found.real, .writable = true, .is_volume = true,
                                 .as_caller = true },
                 &found.status);
        plan->required |= CAN(KEPT_HOME) | CAN(PRIVATE_MOUNTS);
    }
    return 0;
}
