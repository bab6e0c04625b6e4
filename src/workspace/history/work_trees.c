#include "workspace/history/work_trees.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

bool work_trees_is_in_root(const struct recording_origin *origin, const char *path)
{
    for (size_t i = 0; i < origin->root_count; i++)
        if (origin->root_paths[i] && path_within(path, origin->root_paths[i]))
            return true;
    return false;
}

int work_trees_open_folder(const struct recording_origin *origin, const char *path)
{
    errno = EXDEV;
    AUTO_CLOSE int found = work_trees_is_in_root(origin, path) ? open_without_links(AT_FDCWD, path) : -1;
    return found < 0 ? -1 : open_folder(found, ".");
}

/* Replaces `path`, which is that of `dir`, by where the file `name` in it points. */
static bool follow_pointer(int dir, const char *name, const char *prefix, char path[PATH_MAX])
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO_CLOSE int fd = open_regular(dir, name);
    char joined[PATH_MAX];
    if (fd < 0 || read_all(fd, PATH_MAX, &text) < 0 || !text.size)
        return false;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    const char *target = text_after(text.data, prefix);
    if (!target || !path_join(joined, path, target))
        return false;
    path_clean(joined);
    return text_print(path, PATH_MAX, "%s", joined);
}

static int open_git_folder(const struct recording_origin *origin, int dir, const char *folder)
{
    char path[PATH_MAX];
    text_print(path, sizeof(path), "%s", folder);
    if (!follow_pointer(dir, ".git", "gitdir: ", path) && !path_join(path, folder, ".git"))
        return -1;
    AUTO_CLOSE int own = work_trees_open_folder(origin, path);
    if (own >= 0 && follow_pointer(own, "commondir", "", path))
        return work_trees_open_folder(origin, path);
    return take_fd(&own);
}

static const struct work_tree *add_if_top(const struct recording_origin *origin, const char *folder, const char *path,
                                          struct work_trees *trees)
{
    struct stat status;
    AUTO_CLOSE int dir = work_trees_open_folder(origin, folder);
    if (dir < 0 || fstatat(dir, ".git", &status, AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    struct work_tree *tree = &trees->items[trees->count++];
    *tree = (struct work_tree){ path_relative(path, folder), open_git_folder(origin, dir, folder) };
    return tree;
}

void work_trees_find(const struct recording_origin *origin, const char *path, struct work_trees *trees)
{
    const char *workspace = origin->plan ? origin->plan->workspace : origin->root_paths[0];
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    while (trees->count < COUNT_OF(trees->items) - 1 && path_to_parent(folder) && work_trees_is_in_root(origin, folder))
        if (!text_equal(folder, workspace))
            add_if_top(origin, folder, path, trees);
    trees->top = workspace ? add_if_top(origin, workspace, path, trees) : NULL;
}

void work_trees_close(struct work_trees *trees)
{
    for (size_t i = 0; i < trees->count; i++)
        close_fd(&trees->items[i].git_folder);
}
