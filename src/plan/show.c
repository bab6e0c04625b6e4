#include "plan/show.h"

#include "os/system_layout.h"

#include <string.h>

void show_links(struct planner *planner, const struct resolution *found, enum origin origin)
{
    for (size_t i = 0; i < found->links.count && i < found->link_texts.count; i++) {
        struct entry link = { ENTRY_LINK, origin, found->links.items[i], found->link_texts.items[i], .mode = S_IFLNK };
        if (!system_layout_is_process_path(link.path))
            view_add(&planner->plan->view, link, NULL);
    }
}

bool show_reaches_as_caller(const struct planner *planner, const struct resolution *found, enum origin origin,
                            bool writable)
{
    if (origin == ORIGIN_SYSTEM || origin == ORIGIN_DEVICE)
        return false;
    if (origin == ORIGIN_TOOLCHAIN)
        return planner->host_home[0] && path_within(found->real, planner->host_home);
    /* Root may name one of its own files, but a look at a whole system folder does not open them all. */
    return writable || !S_ISDIR(found->status.st_mode) || !system_layout_is_system_path(found->real);
}

void show_found(struct planner *planner, const struct resolution *found, enum origin origin, bool writable)
{
    char *real = (char *)found->real;
    /* The caller's variables name the toolchains, and no variable may loosen the config. */
    if (origin == ORIGIN_TOOLCHAIN && !config_allows_source(&planner->plan->config, real) &&
        !planner_shows(planner, real))
        return;
    show_links(planner, found, origin);
    view_add(&planner->plan->view,
             (struct entry){ ENTRY_BIND, origin, real, real, writable,
                             .as_caller = show_reaches_as_caller(planner, found, origin, writable) },
             &found->status);
}

bool show_if_present(struct planner *planner, const char *folder, const char *name, enum origin origin)
{
    AUTO_RESOLUTION found;
    if (!resolve_in(folder, name, &found) || planner_planted_link(planner, &found))
        return false;
    /* A link to the home directory or above it would show everything. */
    if (strcmp(found.real, "/") == 0 || (origin == ORIGIN_TOOLCHAIN && path_within(planner->host_home, found.real)))
        return false;
    if (!S_ISDIR(found.status.st_mode) && !S_ISREG(found.status.st_mode))
        return false;
    show_found(planner, &found, origin, false);
    return origin != ORIGIN_TOOLCHAIN || planner_shows(planner, found.real);
}

void show_generated(struct planner *planner, const char *path, const char *contents)
{
    AUTO_RESOLUTION found;
    resolve(path, &found);
    show_links(planner, &found, ORIGIN_GENERATED);
    view_add(&planner->plan->view,
             (struct entry){ ENTRY_FILE, ORIGIN_GENERATED, found.real, (char *)contents, .mode = S_IFREG }, NULL);
}

void show_private_folder(struct planner *planner, const char *path, mode_t permissions)
{
    AUTO_RESOLUTION found;
    resolve(path, &found);
    show_links(planner, &found, ORIGIN_PRIVATE);
    view_add(&planner->plan->view,
             (struct entry){ ENTRY_PRIVATE, ORIGIN_PRIVATE, found.real, NULL, true, .mode = S_IFDIR | permissions },
             NULL);
}
