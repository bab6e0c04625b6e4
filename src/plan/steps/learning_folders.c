/* For `cordon learn`: an empty, private folder in place of each of the host's at the top of the tree, so that a copy
 * of a file can be put at its own path. */
#include "os/system_layout.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

enum { MAX_FOLDERS = 128 };

static void add_folder(struct planner *planner, const struct dirent *entry)
{
    char path[PATH_MAX];
    if (!path_join(path, "/", entry->d_name) || system_layout_is_system_path(path) ||
        view_find(&planner->plan->view, path))
        return;
    /* A folder is not looked at, since it may be a dead network mount. */
    if (entry->d_type == DT_DIR) {
        view_add(&planner->plan->view,
                 (struct entry){ ENTRY_PRIVATE, ORIGIN_PRIVATE, path, NULL, true, .mode = S_IFDIR | 0755 }, NULL);
    } else if (entry->d_type == DT_LNK) {
        AUTO_RESOLUTION found;
        if (resolve(path, &found))
            show_links(planner, &found, ORIGIN_SYSTEM);
    }
}

int step_learning_folders(struct planner *planner, cordon_error *error)
{
    (void)error;
    if (!planner->policy->learning)
        return 0;
    AUTO_CLOSEDIR DIR *listing = host_lookup_listing("/");
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_FOLDERS && (entry = host_lookup_next(listing, "/")); seen++)
        add_folder(planner, entry);
    /* The user has been told already, and whoever reads the result has not. */
    if (planner->policy->result)
        strings_add(&planner->plan->notices, "this run was learnt from, and had more open to it than its policy says");
    planner->plan->required |= CAN(PRIVATE_MOUNTS);
    return 0;
}
