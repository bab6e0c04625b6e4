#include "plan/toolchains/programs.h"

#include "os/file.h"
#include "plan/show.h"
#include "plan/toolchains/installation.h"
#include "plan/toolchains/node_packages.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_LINKED_PROGRAMS = 512 };

void programs_show(struct planner *planner, const char *folder, const char *name)
{
    AUTO_RESOLUTION program;
    if (!resolve_in(folder, name, &program) || !S_ISREG(program.status.st_mode) ||
        !(program.status.st_mode & S_IXUSR) || planner_planted_link(planner, &program))
        return;
    char holder[PATH_MAX];
    memcpy(holder, program.real, strlen(program.real) + 1);
    path_to_parent(holder);
    if (!planner_shows(planner, program.real) && !installation_show_manager(planner, holder) &&
        !node_packages_show_modules(planner, program.real) && !node_packages_show_linked(planner, &program))
        installation_show_around(planner, holder);
    show_found(planner, &program, ORIGIN_TOOLCHAIN, false);
}

/* Folders such as ~/.local/bin are mostly links to programs that live elsewhere. */
void programs_show_linked(struct planner *planner, const char *folder)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, folder);
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_LINKED_PROGRAMS && (entry = listing_next(listing)); seen++) {
        char text[PATH_MAX];
        ssize_t length = entry->d_type == DT_LNK ? readlinkat(dirfd(listing), entry->d_name, text, sizeof(text)) : 0;
        if (length > 0 && memchr(text, '/', (size_t)length))
            programs_show(planner, folder, entry->d_name);
    }
}

void programs_show_folder(struct planner *planner, const char *path)
{
    AUTO_RESOLUTION folder;
    if (!resolve(path, &folder) || !S_ISDIR(folder.status.st_mode) || planner_planted_link(planner, &folder))
        return;
    show_links(planner, &folder, ORIGIN_TOOLCHAIN);
    /* Anyone could have filled a folder that everyone can write. */
    if (planner_shows(planner, folder.real) || installation_is_too_wide(planner, folder.real) ||
        (folder.status.st_mode & S_ISVTX && folder.status.st_mode & S_IWOTH) ||
        installation_show_manager(planner, path) || installation_show_manager(planner, folder.real))
        return;
    if (!node_packages_show_modules(planner, folder.real))
        installation_show_around(planner, folder.real);
    show_found(planner, &folder, ORIGIN_TOOLCHAIN, false);
    programs_show_linked(planner, folder.real);
}
