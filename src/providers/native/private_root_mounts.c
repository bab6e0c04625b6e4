#include "providers/native/private_root_mounts.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/linux/identity.h"
#include "providers/common/view_entry.h"
#include "providers/native/overlay_mount.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/xattr.h>

enum { NAME_SIZE = 16 + DECIMAL_SIZE };

/* Only a folder of this process's own mount namespace can be cloned, so the copy that is locked is opened again. */
static int open_in_copy(const struct private_root_mounts *mounts, const char *path)
{
    struct stat locked;
    struct stat named;
    AUTO_CLOSE int copy = open_without_links(AT_FDCWD, mounts->plan->root.copy);
    if (copy < 0 || fstat(mounts->copy, &locked) < 0 || fstat(copy, &named) < 0)
        return -1;
    return locked.st_ino == named.st_ino ? open_without_links(copy, path + 1) : (errno = ESTALE, -1);
}

int private_root_mounts_clone(const struct private_root_mounts *mounts, const struct entry *entry)
{
    struct mount_attr attributes = { .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY,
                                     .propagation = MS_PRIVATE };
    AUTO_CLOSE int source = mounts->copy < 0 ? view_entry_open_source(entry) : open_in_copy(mounts, entry->source);
    AUTO_CLOSE int tree = source < 0 ? -1 : open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0)
        return -1;
    return take_fd(&tree);
}

static int act_as(uid_t uid, gid_t gid, uint64_t capabilities)
{
    return identity_act_as(&(struct file_user){ uid, gid, .capabilities = capabilities });
}

int private_root_mounts_act_for(const struct private_root_mounts *mounts, const struct entry *entry)
{
    const struct plan *plan = mounts->plan;
    while (entry && (entry->kind != ENTRY_PRIVATE || (entry->mode & S_ISVTX)))
        entry = view_parent(&plan->view, entry);
    return entry ? act_as(plan->inner_uid, plan->inner_gid, UINT64_MAX) : act_as(0, 0, UINT64_MAX);
}

bool private_root_mounts_hold(const struct view *view, const struct entry *entry)
{
    do
        entry = view_parent(view, entry);
    while (entry && !view_entry_is_needed(entry, false));
    return !entry || entry->copy_on_write;
}

static int open_folder(int dir, const char *name)
{
    return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int make_folder(int dir, const char *name, mode_t mode)
{
    return mkdirat(dir, name, mode) < 0 && errno != EEXIST ? -1 : open_folder(dir, name);
}

/* Returns the folder that is to hold `*path`, of which it leaves the last name. The seed's own links lead out of it. */
static int make_parents(int seed, const char **path)
{
    AUTO_CLOSE int dir = fcntl(seed, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; dir >= 0 && (slash = strchr(++*path, '/')); *path = slash) {
        char name[NAME_MAX + 1];
        if (slash - *path > NAME_MAX)
            return errno = ENAMETOOLONG, -1;
        *(char *)mempcpy(name, *path, (size_t)(slash - *path)) = '\0';
        AUTO_CLOSE int parent = dir;
        dir = make_folder(parent, name, 0755);
    }
    return take_fd(&dir);
}

static int make_seed(int top, const struct seed *seed)
{
    const char *name = seed->path;
    AUTO_CLOSE int dir = make_parents(top, &name);
    AUTO_CLOSE int fd = -1;
    if (dir < 0)
        return -1;
    switch (seed->kind) {
    case SEED_FOLDER:
        return mkdirat(dir, name, seed->mode);
    case SEED_EMPTY_FOLDER:
        fd = make_folder(dir, name, seed->mode);
        return fd < 0 ? -1 : fsetxattr(fd, "user.overlay.opaque", "y", 1, 0);
    case SEED_FILE:
        fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, seed->mode);
        return fd < 0 ? -1 : write_all(fd, seed->text, strlen(seed->text));
    case SEED_LINK:
        return symlinkat(seed->text, dir, name);
    default:
        return mknodat(dir, name, S_IFCHR, 0);
    }
}

/* A mount point hides what the host has there, so that its mount is not the only wall. */
static struct seed seed_for(const struct entry *entry)
{
    if (entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE)
        return (struct seed){ entry->kind == ENTRY_LINK ? SEED_LINK : SEED_FILE, 0644, entry->path, entry->source };
    return S_ISDIR(entry->mode) ? (struct seed){ SEED_EMPTY_FOLDER, 0755, entry->path, NULL }
                                : (struct seed){ SEED_FILE, 0644, entry->path, "" };
}

static int fill_seed(int top, const struct plan *plan)
{
    const struct view *view = &plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        const struct seed seed = seed_for(entry);
        if (view_entry_is_needed(entry, false) && private_root_mounts_hold(view, entry) && make_seed(top, &seed) < 0)
            return -1;
    }
    /* The view's entries come first. */
    for (size_t i = 0; i < plan->root.seed_count; i++)
        if (make_seed(top, &plan->root.seeds[i]) < 0 && errno != EEXIST && errno != ENOTDIR && errno != ELOOP)
            return -1;
    return 0;
}

static int new_folder(const struct private_root_mounts *mounts, const char *purpose, size_t number)
{
    char name[NAME_SIZE];
    char digits[DECIMAL_SIZE];
    stpcpy(stpcpy(name, purpose), text_decimal(number, digits));
    return make_folder(mounts->tmpfs->fd, name, 0755);
}

/* Before Linux 6.15 a layer must be attached. The tmpfs goes with the old root, and the overlay keeps clones. */
static int attach_layer(const struct private_root_mounts *mounts, const char *purpose, size_t number, int tree)
{
    AUTO_CLOSE int point = new_folder(mounts, purpose, number);
    return point < 0 ? -1 : move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* `second` may be -1. */
static const char *list_layers(int first, int second, char out[2 * DESCRIPTOR_PATH_SIZE])
{
    char *end = out + strlen(descriptor_path(first, out));
    if (second >= 0)
        descriptor_path(second, stpcpy(end, ":"));
    return out;
}

/* An overlay with no upper layer needs two lower ones. In any but the last, a folder that the mounter cannot read could
 * not even be looked at. */
static int close_root_only_files(const struct private_root_mounts *mounts, size_t number, int host)
{
    char layers[2 * DESCRIPTOR_PATH_SIZE];
    AUTO_CLOSE int empty = new_folder(mounts, "empty", 0);
    if (empty < 0 || act_as(ID_SPARE, ID_SPARE, CAPABILITY(SYS_ADMIN)) < 0)
        return -1;
    AUTO_CLOSE int overlay = overlay_mount_create_read_only(list_layers(empty, host, layers));
    if (act_as(0, 0, UINT64_MAX) < 0 || overlay < 0 || attach_layer(mounts, "public", number, overlay) < 0)
        return -1;
    return take_fd(&overlay);
}

static int new_overlay(const struct private_root_mounts *mounts, size_t number, int seed, int host)
{
    char layers[2 * DESCRIPTOR_PATH_SIZE];
    char upper_path[DESCRIPTOR_PATH_SIZE];
    char work_path[DESCRIPTOR_PATH_SIZE];
    AUTO_CLOSE int upper = new_folder(mounts, PRIVATE_ROOT_UPPER, number);
    AUTO_CLOSE int work = upper < 0 ? -1 : new_folder(mounts, "work", number);
    const struct view *view = &mounts->plan->view;
    if (work < 0 || (mounts->layers->snapshot && fchdir(mounts->tmpfs->fd) < 0))
        return -1;
    return layer_mounts_overlay(mounts->layers, mounts->tmpfs, number < view->count ? view->entries[number].path : "/",
                                list_layers(seed, host, layers), descriptor_path(upper, upper_path),
                                descriptor_path(work, work_path));
}

int private_root_mounts_begin(struct private_root_mounts *mounts)
{
    if (act_as(0, 0, UINT64_MAX) < 0 || (mounts->seed = new_folder(mounts, "seed", 0)) < 0 ||
        fill_seed(mounts->seed, mounts->plan) < 0)
        return -1;
    return new_overlay(mounts, mounts->plan->view.count, mounts->seed, -1);
}

int private_root_mounts_overlay(const struct private_root_mounts *mounts, const struct entry *entry, int host)
{
    const struct plan *plan = mounts->plan;
    size_t number = (size_t)(entry - plan->view.entries);
    AUTO_CLOSE int seed = open_without_links(mounts->seed, entry->path + 1);
    if (seed < 0 || act_as(0, 0, UINT64_MAX) < 0 || attach_layer(mounts, "host", number, host) < 0)
        return -1;
    if (plan->root.copy)
        return new_overlay(mounts, number, seed, host);
    AUTO_CLOSE int public = close_root_only_files(mounts, number, host);
    return public < 0 ? -1 : new_overlay(mounts, number, seed, public);
}
