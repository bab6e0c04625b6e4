#include "providers/native/root_mounts.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "providers/common/view_entry.h"
#include "providers/native/overlay_mount.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>

/* Where a generated file lies for as long as it takes to bind it: in a folder that is always the sandbox's own. */
#define SCRATCH_PATH "dev/.cordon"

enum { READ_ONLY_TIMEOUT_MS = 10 * 1000 };

int root_mounts_prepare(struct root_mounts *root, const struct view *view, bool as_host_root)
{
    size_t size = (2 * view->count + 1) * sizeof(int);
    *root =
        (struct root_mounts){ view, malloc(size), as_host_root, .fd = -1, .layers.tree = -1, .private_root.seed = -1 };
    return root->trees && memset(root->trees, -1, size) ? 0 : -1;
}

void root_mounts_close(struct root_mounts *root)
{
    for (size_t i = 0; root->trees && i < 2 * root->view->count; i++)
        close_fd(&root->trees[i]);
    if (root->layers.snapshot)
        close_fd(&root->layers.tree);
    close_fd(&root->fd);
    if (root->trees)
        close_fd(&root->private_root.seed);
    free(take_pointer(&root->trees));
}

/* Private, because a clone of a shared mount would pass the sandbox's own mounts back to the host. */
static int clone_tree_at(int dir, const char *path, bool writable, bool devices)
{
    struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_NOSUID | (writable ? 0 : MOUNT_ATTR_RDONLY) | (devices ? 0 : MOUNT_ATTR_NODEV),
        .propagation = MS_PRIVATE,
    };
    AUTO_CLOSE int tree =
        open_tree(dir, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW);
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes)) < 0)
        return -1;
    return take_fd(&tree);
}

static int clone_tree(int source, bool writable, bool devices)
{
    return source < 0 ? -1 : clone_tree_at(source, "", writable, devices);
}

int root_mounts_clone(int source, bool writable)
{
    return clone_tree(source, writable, false);
}

static int clone_source(const struct entry *entry)
{
    /* A read-only mount lets a device be written, but not its mode or times. */
    bool device = S_ISCHR(entry->mode) || S_ISBLK(entry->mode);
    bool writable = entry->writable && !device && !entry->overlay;
    /* Most mounts are the system's, and take fewer calls: only root can swap a folder on the way to one. */
    if (entry->origin == ORIGIN_SYSTEM)
        return view_entry_check_source(entry, clone_tree_at(AT_FDCWD, entry->source, writable, device));
    AUTO_CLOSE int source = view_entry_open_source(entry);
    return clone_tree(source, writable, device);
}

int root_mounts_open_sources(struct root_mounts *root)
{
    for (root->current = 0; root->current < root->view->count; root->current++) {
        const struct entry *entry = &root->view->entries[root->current];
        bool has_source = (entry->kind == ENTRY_BIND && !entry->cache) || entry_is_kept(entry);
        if (!has_source || entry->inherited || root->trees[root->current] >= 0)
            continue;
        if ((root->trees[root->current] = entry->copy_on_write ? private_root_mounts_clone(&root->private_root, entry)
                                                               : clone_source(entry)) < 0)
            return -1;
        AUTO_CLOSE int layer = entry->overlay ? open_without_links(AT_FDCWD, entry->overlay) : -1;
        if (entry->overlay && (*root_mounts_layer(root, entry) = clone_tree(layer, true, false)) < 0)
            return -1;
    }
    if (root->layers.snapshot && root->layers.tree < 0)
        root->layers.tree = clone_tree_at(AT_FDCWD, root->layers.snapshot->layers_path, false, false);
    if (root->layers.snapshot && root->layers.tree < 0)
        return -1;
    return 0;
}

static int finish_filesystem(int context, unsigned attributes)
{
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | attributes);
}

static int new_filesystem(const char *type, const char *option, const char *value, unsigned attributes)
{
    AUTO_CLOSE int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, option, value, 0) < 0)
        return -1;
    return finish_filesystem(context, attributes);
}

static int new_folder(const char *mode)
{
    return new_filesystem("tmpfs", "mode", mode, MOUNT_ATTR_NODEV);
}

static int attach(int tree, int target)
{
    return move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* The guest, or any child of the caller's, may have copied the table of descriptors just as a generated file was open
 * for writing. The mount is then busy until that process gets to its exec. */
static int make_read_only(int mount_fd)
{
    struct mount_attr attributes = { .attr_set = MOUNT_ATTR_RDONLY };
    for (int waited_ms = 0; mount_setattr(mount_fd, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0;
         waited_ms++) {
        if (errno != EBUSY || waited_ms == READ_ONLY_TIMEOUT_MS)
            return -1;
        syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
    }
    return 0;
}

static int write_file(int dir, const char *name, const char *contents, mode_t mode)
{
    AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? -1 : write_all(fd, contents, strlen(contents));
}

/* Only ever within one of the sandbox's own folders, where nothing else runs yet. */
static int make_mount_point(const struct root_mounts *root, const struct entry *entry)
{
    const char *path = entry->path + 1;
    if (entry->kind == ENTRY_LINK)
        return symlinkat(entry->source, root->fd, path);
    if (entry->kind == ENTRY_FILE)
        return write_file(root->fd, path, entry->source, 0644);
    return S_ISDIR(entry->mode) ? mkdirat(root->fd, path, 0755) : mknodat(root->fd, path, S_IFREG | 0644, 0);
}

static int make_mount_point_and_parents(const struct root_mounts *root, const struct entry *entry)
{
    char path[PATH_MAX];
    if (make_mount_point(root, entry) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return -1;
    memcpy(path, entry->path, strlen(entry->path) + 1);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdirat(root->fd, path + 1, 0755) < 0 && errno != EEXIST)
            return -1;
    }
    return make_mount_point(root, entry);
}

static int attach_new_file(int dir, const char *name, int target, const char *contents, mode_t mode)
{
    if (write_file(dir, name, contents, mode) < 0)
        return -1;
    AUTO_CLOSE int file = open_without_links(dir, name);
    AUTO_CLOSE int tree = clone_tree(file, false, false);
    return tree < 0 ? -1 : attach(tree, target);
}

/* Nothing can be mounted over a file that has lost its name, so for a nested sandbox's sake it keeps one out of sight.
 */
static int attach_generated_file(const struct root_mounts *root, int target, const char *contents, mode_t mode)
{
    char digits[DECIMAL_SIZE];
    if (root->nested)
        return attach_new_file(root->tmpfs->fd, text_decimal(root->current, digits), target, contents, mode);
    return attach_new_file(root->fd, SCRATCH_PATH, target, contents, mode) < 0 ? -1
                                                                               : unlinkat(root->fd, SCRATCH_PATH, 0);
}

/* The host's root may write the kernel's settings without any capability. */
static int close_kernel_settings(int proc)
{
    static const char *const names[] = { "sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "driver" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_CLOSE int target = open_without_links(proc, names[i]);
        AUTO_CLOSE int tree = clone_tree(target, false, false);
        if (target < 0 ? errno != ENOENT : tree < 0 || attach(tree, target) < 0)
            return -1;
    }
    return 0;
}

static bool has_layers(const struct root_mounts *root, const struct entry *entry)
{
    return snapshot_has_layers_at(root->layers.snapshot, entry->path);
}

static int new_private_folder(const struct root_mounts *root, const struct entry *entry)
{
    mode_t mode = entry->mode & ALLPERMS;
    return has_layers(root, entry) ? layer_mounts_private(&root->layers, root->tmpfs, entry->path, root->current, mode)
                                   : tmpfs_new_folder(root->tmpfs, root->current, mode);
}

static int attach_staged_layers(const struct root_mounts *root, const struct entry *entry, int target)
{
    AUTO_CLOSE int overlay =
        layer_mounts_staged(&root->layers, root->tmpfs, entry->path, *root_mounts_layer(root, entry));
    return overlay < 0 ? -1 : attach(overlay, target);
}

/* The keeper rewrites the file, and may be another user than its owner. */
static int attach_boot_id(const struct root_mounts *root)
{
    AUTO_CLOSE int target = open_without_links(root->fd, "proc/sys/kernel/random/boot_id");
    if (target < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    return attach_new_file(root->tmpfs->fd, BOOT_ID_FILE, target, root->boot_id, 0666);
}

static int new_tree(const struct root_mounts *root, const struct entry *entry, int target)
{
    switch (entry->kind) {
    case ENTRY_BIND:
        return clone_tree(target, entry->writable, false);
    case ENTRY_PRIVATE:
        return new_private_folder(root, entry);
    case ENTRY_PROC:
        return finish_filesystem(root->proc_context, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    case ENTRY_TERMINALS:
        return new_filesystem("devpts", "ptmxmode", "0666", MOUNT_ATTR_NOEXEC);
    default:
        /* A hidden folder can be passed through, to a more specific grant, but not listed. */
        return new_folder(entry->kind == ENTRY_HIDDEN ? "0111" : "0755");
    }
}

static int mount_entry(struct root_mounts *root, const struct entry *entry, int *tree)
{
    AUTO_CLOSE int target = open_without_links(root->fd, entry->path + 1);
    if (target < 0)
        return entry->kind == ENTRY_HIDDEN && errno == ENOENT ? 0 : -1;
    if (entry->copy_on_write) {
        AUTO_CLOSE int overlay = private_root_mounts_overlay(&root->private_root, entry, *tree);
        return overlay < 0 ? -1 : attach(overlay, target);
    }
    if (entry->overlay && has_layers(root, entry))
        return attach_staged_layers(root, entry, target);
    if (entry->overlay)
        return overlay_mount_attach(*tree, *root_mounts_layer(root, entry), target);
    if (entry->kind == ENTRY_FILE)
        return attach_generated_file(root, target, entry->source, 0444);
    if (entry->kind == ENTRY_HIDDEN && !S_ISDIR(entry->mode))
        return attach_generated_file(root, target, "", 0);
    if ((*tree < 0 && (*tree = new_tree(root, entry, target)) < 0) || attach(*tree, target) < 0)
        return -1;
    if (entry->kind == ENTRY_PROC && root->as_host_root)
        return close_kernel_settings(*tree);
    if (entry->kind != ENTRY_HIDDEN && entry->kind != ENTRY_FOLDER)
        close_fd(tree); /* those two become read-only once their children have mount points */
    return 0;
}

/* The snapshot may have anything where the entry belongs, or nothing. A private root has its links and files beneath.
 */
static int add_entry_over_layers(struct root_mounts *root, const struct entry *parent, const struct entry *entry,
                                 int *tree)
{
    bool is_made = entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE;
    bool is_staged = parent && parent->overlay;
    if (is_made && (!parent || parent->copy_on_write))
        return 0;
    if (is_staged && (entry->kind == ENTRY_HIDDEN || is_made))
        return mount_entry(root, entry, tree);
    int way = layer_mounts_make_way(root->fd, entry);
    if (way <= 0 || (make_mount_point(root, entry) < 0 && errno != EEXIST))
        return way == 0 ? 0 : -1;
    return is_made ? 0 : mount_entry(root, entry, tree);
}

static int add_entry(struct root_mounts *root, const struct entry *entry, int *tree)
{
    if (root->private_root.plan && private_root_mounts_act_for(&root->private_root, entry) < 0)
        return -1;
    const struct entry *parent = view_parent(root->view, entry);
    while (parent && !view_entry_is_needed(parent, root->as_host_root))
        parent = view_parent(root->view, parent);
    if (snapshot_has_layers_at(root->layers.snapshot, parent ? parent->path : "/"))
        return add_entry_over_layers(root, parent, entry, tree);
    if (root->private_root.plan && private_root_mounts_hold(root->view, entry))
        return entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE ? 0 : mount_entry(root, entry, tree);
    if (parent && parent->kind == ENTRY_BIND)
        return mount_entry(root, entry, tree);
    if (entry_is_kept(parent))
        return entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE ? 0 : mount_entry(root, entry, tree);
    if (make_mount_point_and_parents(root, entry) < 0)
        return -1;
    bool read_only_with_parent = entry->kind == ENTRY_FOLDER && (!parent || parent->kind != ENTRY_PRIVATE);
    if (entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE || read_only_with_parent)
        return 0;
    /* The folders in /run need no mounts of their own. */
    if (entry->kind == ENTRY_PRIVATE && entry->origin == ORIGIN_SYSTEM && parent && parent->kind == ENTRY_PRIVATE)
        return fchmodat(root->fd, entry->path + 1, entry->mode & ALLPERMS, 0);
    if (entry->origin != ORIGIN_SYSTEM || entry->kind != ENTRY_BIND)
        return mount_entry(root, entry, tree);
    AUTO_CLOSE int taken = take_fd(tree);
    return move_mount(taken, "", root->fd, entry->path + 1, MOVE_MOUNT_F_EMPTY_PATH);
}

/* /dev goes first, for the sake of SCRATCH_PATH. */
static int add_entries(struct root_mounts *root, bool dev)
{
    for (root->current = 0; root->current < root->view->count; root->current++) {
        const struct entry *entry = &root->view->entries[root->current];
        if (entry->path[1] && (strcmp(entry->path, "/dev") == 0) == dev &&
            view_entry_is_needed(entry, root->as_host_root) && add_entry(root, entry, &root->trees[root->current]) < 0)
            return -1;
    }
    return 0;
}

static bool shows_host_root(const struct root_mounts *root)
{
    return root->view->count && !root->view->entries[0].path[1] && root->view->entries[0].kind == ENTRY_BIND;
}

int root_mounts_assemble(struct root_mounts *root)
{
    root->current = root->view->count;
    root->fd = root->private_root.plan ? private_root_mounts_begin(&root->private_root)
               : shows_host_root(root) ? take_fd(&root->trees[0])
                                       : new_folder("0755");
    /* On top of the old root, where it covers nothing: paths still start from the mount beneath. */
    if (root->fd < 0 || move_mount(root->fd, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        add_entries(root, true) < 0 || add_entries(root, false) < 0)
        return -1;
    for (root->current = 0; root->current < root->view->count; root->current++) {
        enum entry_kind kind = root->view->entries[root->current].kind;
        int tree = root->trees[root->current];
        if ((kind == ENTRY_HIDDEN || kind == ENTRY_FOLDER) && tree >= 0 && make_read_only(tree) < 0)
            return -1;
    }
    return root->boot_id ? attach_boot_id(root) : 0;
}

int root_mounts_enter(struct root_mounts *root)
{
    if ((!shows_host_root(root) && !root->private_root.plan && make_read_only(root->fd) < 0) || fchdir(root->fd) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0)
        return -1;
    return umount2(".", MNT_DETACH) < 0 ? -1 : chdir("/");
}
