#include "plan/private_root.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/descriptors.h"
#include "os/filesystem.h"
#include "os/places.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

bool private_root_can_map(const char *folder)
{
    AUTO_CLOSE int fd = open_path_only(AT_FDCWD, folder, O_DIRECTORY);
    return fd >= 0 && filesystem_can_map_ids(fd);
}

static char *find_copy(void)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    if (place_state(state, NULL) < 0 || !path_join(path, state, ROOT_COPY_FOLDER "/" ROOT_COPY_TREE))
        return NULL;
    return realpath(path, NULL);
}

static bool is_owned_by(const char *copy, const struct id_ranges *ids)
{
    char path[PATH_MAX];
    struct stat status;
    return path_join(path, copy, "etc") && lstat(path, &status) == 0 && status.st_uid == ids->first_uid &&
           status.st_gid == ids->first_gid;
}

const char *private_root_examine_host(struct private_root *root)
{
    const char *gap = id_ranges_find(&root->ids);
    if (gap || (!root->ids.are_subordinate && private_root_can_map("/usr") && private_root_can_map("/etc")))
        return gap;
    if ((root->copy = find_copy()))
        return is_owned_by(root->copy, &root->ids) ? NULL
                                                   : "the copy of the system's folders is damaged, or your subordinate "
                                                     "ids have changed: make it again, "
                                                     "with `cordon image copy-root`";
    return root->ids.are_subordinate
               ? "an ordinary user needs a copy of the system's folders: make it once, with `cordon image copy-root`"
               : "the system's folders cannot be id-mapped here: copy them once, with `cordon image copy-root`";
}

void private_root_free(struct private_root *root)
{
    for (size_t i = 0; i < root->seed_count; i++) {
        free(root->seeds[i].path);
        free(root->seeds[i].text);
    }
    free(root->seeds);
    free(root->gap);
    free(root->copy);
}
