#include "providers/native/cache_mounts.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "providers/native/overlay_mount.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/xattr.h>

/* In the tmpfs. A lower layer is at its number there, which keeps the kernel's option within its 255 bytes. */
#define FOLDER "caches"
#define LAYERS "layers"

enum { NAME_SIZE = 96, LOWER_LIST_SIZE = 256 };

static int clone_folder(const char *path, bool writable)
{
    AUTO_CLOSE int folder = open_without_links(AT_FDCWD, path);
    return root_mounts_clone(folder, writable);
}

int cache_mounts_open(struct cache_overlays *caches)
{
    for (struct cache_lower *lower = caches->lowers; lower < caches->lowers + caches->lower_count; lower++)
        if (lower->tree < 0 && (lower->tree = clone_folder(lower->path, false)) < 0)
            return -1;
    if (caches->lower_count && caches->layers && caches->layers_tree < 0)
        return (caches->layers_tree = clone_folder(caches->layers, true)) < 0 ? -1 : 0;
    return 0;
}

static const char *join(char out[NAME_SIZE], const char *prefix, const char *name, const char *suffix)
{
    stpcpy(stpcpy(stpcpy(out, prefix), name), suffix);
    return out;
}

static int attach_at(int tree, const char *name)
{
    return mkdir(name, 0700) < 0 ? -1 : move_mount(tree, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH);
}

static int make_folder(const char *path)
{
    return mkdir(path, 0755) < 0 && errno != EEXIST ? -1 : 0;
}

/* ENOTDIR is for a path within one that is left out already. */
static int add_whiteout(int mask, const char *omitted)
{
    char path[PATH_MAX];
    if (!memccpy(path, omitted, '\0', sizeof(path)))
        return errno = ENAMETOOLONG, -1;
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdirat(mask, path, 0755);
    }
    return mknodat(mask, path, S_IFCHR, 0) < 0 && errno != EEXIST && errno != ENOTDIR ? -1 : 0;
}

static int make_mask(const struct cache_overlay *overlay, const char *name)
{
    AUTO_CLOSE int mask = make_folder(name) < 0 ? -1 : open_path_only(AT_FDCWD, name, O_DIRECTORY);
    for (size_t i = 0; mask >= 0 && i < overlay->omitted.count; i++)
        if (add_whiteout(mask, overlay->omitted.items[i]) < 0)
            return -1;
    return mask < 0 ? -1 : 0;
}

/* No command can reach these folders themselves. A volatile overlay leaves a mark that stops the next mount, in case
 * the machine has crashed since; sandbox/home/kept_home.c sees to that case. */
static int make_upper_layer(const char *name, char upper[NAME_SIZE], char work[NAME_SIZE])
{
    char path[NAME_SIZE];
    join(upper, LAYERS "/", name, "/tree");
    join(work, LAYERS "/", name, "/work");
    unlink(join(path, work, "/work/incompat/volatile/dirty", ""));
    if (rmdir(join(path, work, "/work/incompat/volatile", "")) == 0)
        return 0;
    return make_folder(join(path, LAYERS "/", name, "")) < 0 || make_folder(upper) < 0 ? -1 : make_folder(work);
}

static int mount_overlay(const struct cache_overlays *caches, size_t index)
{
    const struct cache_overlay *overlay = &caches->overlays[index];
    char lowers[LOWER_LIST_SIZE];
    char upper[NAME_SIZE];
    char work[NAME_SIZE];
    if (make_mask(overlay, join(lowers, "mask-", overlay->name, "")) < 0 ||
        make_upper_layer(overlay->name, upper, work) < 0)
        return -1;
    for (size_t i = 0; i < caches->lower_count; i++) {
        char digits[DECIMAL_SIZE];
        const char *number = text_decimal(i, digits);
        if (caches->lowers[i].overlay != index)
            continue;
        if (attach_at(caches->lowers[i].tree, number) < 0)
            return -1;
        stpcpy(stpcpy(strchr(lowers, '\0'), ":"), number);
    }
    AUTO_CLOSE int tree = overlay_mount_create(lowers, upper, work);
    return tree < 0 ? -1 : attach_at(tree, overlay->name);
}

/* Before Linux 6.6 a tmpfs has no attributes of this kind, and an overlay on it cannot replace a folder. */
static int make_layers(const struct cache_overlays *caches)
{
    if (caches->layers)
        return attach_at(caches->layers_tree, LAYERS);
    return make_folder(LAYERS) < 0 ? -1 : setxattr(LAYERS, "user.cordon", "", 0, 0);
}

static int bind_cache(const struct cache_overlays *caches, const struct cache_bind *bind)
{
    struct stat status;
    AUTO_CLOSE int top = open_path_only(AT_FDCWD, caches->overlays[bind->overlay].name, O_DIRECTORY);
    AUTO_CLOSE int folder = top < 0 ? -1 : open_without_links(top, bind->path);
    if (folder < 0 || fstat(folder, &status) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode))
        return errno = ENOTDIR, -1;
    return open_tree(folder, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}

int cache_mounts_make(const struct cache_overlays *caches, struct root_mounts *root)
{
    if (!caches->overlay_count)
        return 0;
    if (fchdir(root->tmpfs->fd) < 0 || make_folder(FOLDER) < 0 || chdir(FOLDER) < 0 || make_layers(caches) < 0)
        return -1;
    for (size_t i = 0; i < caches->overlay_count; i++)
        if (mount_overlay(caches, i) < 0)
            return -1;
    for (const struct cache_bind *bind = caches->binds; bind < caches->binds + caches->bind_count; bind++)
        if ((root->trees[bind->entry] = bind_cache(caches, bind)) < 0)
            return -1;
    return 0;
}
