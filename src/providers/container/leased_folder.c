#include "providers/container/leased_folder.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int leased_folder_make(struct leased_folder *folder, const char *parent, struct cleaner *cleaner, cordon_error *error)
{
    char state[PATH_MAX];
    char above[PATH_MAX];
    char real[PATH_MAX];
    char *digits = stpcpy(folder->name, "cordon-");
    int status = text_random(digits, sizeof(folder->name) - strlen(folder->name), error);
    if (status < 0 || (status = place_state(state, error)) < 0 ||
        (status = folder->lease = lease_take(folder->name, folder->owner, error)) < 0)
        return status;
    if (!path_join(above, state, parent) || make_folders(above, 0700) < 0 || !realpath(above, real) ||
        !path_join(folder->path, real, folder->name)) {
        folder->path[0] = '\0';
        return fail_errno(error, "make the folder '%s'", above);
    }
    if ((status = cleaner_register(cleaner, LEFTOVER_TREE, folder->path, error)) < 0)
        return status;
    return mkdir(folder->path, 0700) < 0 ? fail_errno(error, "make the folder '%s'", folder->path) : 0;
}

void leased_folder_remove(struct leased_folder *folder)
{
    if (folder->path[0])
        remove_tree(AT_FDCWD, folder->path);
    close_fd(&folder->lease);
}
