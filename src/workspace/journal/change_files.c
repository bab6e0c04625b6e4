#include "workspace/journal/change_files.h"

#include "base/scope.h"
#include "os/descriptors.h"

#include <fcntl.h>

int change_locate_staged(const struct change_root *roots, const struct change *change, struct location *location)
{
    const struct change_root *root = &roots[change->root];
    AUTO_CLOSE int tree = open_path_only(root->staged_dir, root->staged_name, O_DIRECTORY | O_NOFOLLOW);
    return tree < 0 ? -1 : locate(tree, change->path, LOCATE_BENEATH, location);
}

int change_locate_host(const struct change_root *roots, const struct change *change, struct location *location)
{
    return locate(roots[change->root].host, change->path, LOCATE_BENEATH, location);
}

static int open_file_or_folder(const struct location *at)
{
    int fd = open_regular(at->dir, at->name);
    return fd < 0 && errno == EISDIR ? open_folder(at->dir, at->name) : fd;
}

int change_open_staged(const struct change_root *roots, const struct change *change)
{
    AUTO_LOCATION at = NO_LOCATION;
    return change_locate_staged(roots, change, &at) < 0 ? -1 : open_file_or_folder(&at);
}

int change_open_host(const struct change_root *roots, const struct change *change)
{
    AUTO_LOCATION at = NO_LOCATION;
    return change_locate_host(roots, change, &at) < 0 ? -1 : open_file_or_folder(&at);
}

bool change_host_is_in_use(const struct change_root *roots, const struct change *change, struct file_writers *writers)
{
    AUTO_LOCATION at = NO_LOCATION;
    return change_locate_host(roots, change, &at) == 0 && file_writers_or_locks_exist(writers, at.dir, at.name);
}
