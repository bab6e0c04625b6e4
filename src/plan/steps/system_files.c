/* What every sandbox has: the system's files to read, and folders and devices of its own. */
#include "os/system_layout.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

static void add_private(struct view *view, enum entry_kind kind, const char *path, mode_t permissions)
{
    view_add(
        view,
        (struct entry){ kind, ORIGIN_PRIVATE, (char *)path, NULL, kind != ENTRY_FOLDER, .mode = S_IFDIR | permissions },
        NULL);
}

static void add_devices(struct view *view)
{
    add_private(view, ENTRY_FOLDER, system_layout.device_folder, 0);
    add_private(view, ENTRY_TERMINALS, system_layout.terminal_folder, 0);
    add_private(view, ENTRY_PRIVATE, system_layout.shared_memory_folder, 01777);
    for (const struct system_link *link = system_layout.device_links; link->path; link++)
        view_add(view,
                 (struct entry){ ENTRY_LINK, ORIGIN_PRIVATE, (char *)link->path, (char *)link->text, .mode = S_IFLNK },
                 NULL);
    for (const char *const *path = system_layout.basic_devices; *path; path++) {
        struct stat status;
        if (host_lookup_status(*path, &status) == 0 && S_ISCHR(status.st_mode))
            view_add(view, (struct entry){ ENTRY_BIND, ORIGIN_SYSTEM, (char *)*path, .source = (char *)*path },
                     &status);
    }
}

int step_system_files(struct planner *planner, cordon_error *error)
{
    struct view *view = &planner->plan->view;
    (void)error;
    for (const char *const *path = system_layout.public_paths; *path; path++)
        show_if_present(planner, "/", *path, ORIGIN_SYSTEM);
    add_private(view, ENTRY_PROC, system_layout.process_folder, 0);
    add_devices(view);
    for (const char *const *path = system_layout.temporary_folders; *path; path++)
        show_private_folder(planner, *path, 01777);
    return 0;
}
