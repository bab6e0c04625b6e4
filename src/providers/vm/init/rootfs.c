#include "providers/vm/init/rootfs.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "protocol/tree.h"
#include "providers/vm/init/boot.h"
#include "providers/vm/init/init.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

enum { MAX_PARTITIONS = 16, PLAIN = MS_NOSUID | MS_NODEV };

/* On the scratch disk, to be bound over what is hidden. */
#define CLOSED_FILE "closed-file"
#define CLOSED_FOLDER "closed-folder"

/* The whole disk, or else the first partition that holds programs. */
static int mount_image(cordon_error *error)
{
    for (int i = 0; i <= MAX_PARTITIONS; i++) {
        char device[32];
        text_print(device, sizeof(device), "/dev/vda%.0d", i);
        if (mount(device, "/image", "ext4", MS_RDONLY, "noload") < 0 &&
            mount(device, "/image", "ext4", MS_RDONLY, NULL) < 0)
            continue;
        if (i == 0 || access("/image/usr", F_OK) == 0 || access("/image/bin", F_OK) == 0)
            return 0;
        umount("/image");
    }
    return fail(error, CORDON_ERROR_UNAVAILABLE, "the disk image has no ext4 file system with a root in it");
}

static int mount_disks(struct init *init, cordon_error *error)
{
    int status = boot_wait_for_device("/dev/vdb", error);
    if (status < 0)
        return status;
    if (mkdir("/image", 0755) < 0 || mkdir("/scratch", 0755) < 0 ||
        mount("/dev/vdb", "/scratch", "ext4", PLAIN | MS_NOATIME, "noinit_itable,nobarrier") < 0 ||
        (init->scratch = open("/scratch", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || chmod("/scratch", 0777) < 0 ||
        mkdir("/scratch/" CLOSED_FOLDER, 0) < 0 || mknod("/scratch/" CLOSED_FILE, S_IFREG, 0) < 0)
        return fail_errno(error, "mount the virtual machine's scratch disk");
    return mount_image(error);
}

static int make_devices(cordon_error *error)
{
    static const struct {
        const char *path;
        unsigned major, minor;
    } nodes[] = { { "/dev/null", 1, 3 },   { "/dev/zero", 1, 5 },    { "/dev/full", 1, 7 },
                  { "/dev/random", 1, 8 }, { "/dev/urandom", 1, 9 }, { "/dev/tty", 5, 0 } };
    static const char *const links[][2] = { { "pts/ptmx", "/dev/ptmx" },
                                            { "/proc/self/fd", "/dev/fd" },
                                            { "/proc/self/fd/0", "/dev/stdin" },
                                            { "/proc/self/fd/1", "/dev/stdout" },
                                            { "/proc/self/fd/2", "/dev/stderr" } };
    int status = boot_mount("tmpfs", "/dev", MS_NOSUID, "mode=755", error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(nodes); i++)
        if (mknod(nodes[i].path, S_IFCHR | 0666, makedev(nodes[i].major, nodes[i].minor)) < 0)
            status = fail_errno(error, "make '%s'", nodes[i].path);
    for (size_t i = 0; status == 0 && i < COUNT_OF(links); i++)
        if (symlink(links[i][0], links[i][1]) < 0)
            status = fail_errno(error, "make '%s'", links[i][1]);
    return status < 0 ? status
                      : boot_mount("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620", error);
}

/* An overlay gives room for mount points and account files, whatever the image has. */
int rootfs_enter(struct init *init, cordon_error *error)
{
    int status = mount_disks(init, error);
    if (status < 0 || (status = boot_mount("tmpfs", "/layer", 0, NULL, error)) < 0)
        return status;
    if (mkdir("/layer/tree", 0755) < 0 || mkdir("/layer/work", 0755) < 0)
        return fail_errno(error, "make a layer over the image");
    status =
        boot_mount("overlay", "/sandbox", PLAIN, "lowerdir=/image,upperdir=/layer/tree,workdir=/layer/work", error);
    if (status < 0)
        return status;
    if (chdir("/sandbox") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
        fchdir(init->scratch) < 0)
        return fail_errno(error, "enter the image");
    if ((status = boot_mount("proc", "/proc", PLAIN, NULL, error)) < 0 ||
        (status = boot_mount("sysfs", "/sys", PLAIN | MS_RDONLY, NULL, error)) < 0)
        return status;
    return make_devices(error);
}

/* What is made belongs to the caller, so that a grant beneath ~/.cache does not close that folder. */
static int make_mount_point(const struct init *init, const char *path, bool is_folder)
{
    char way[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (!text_print(way, sizeof(way), "%.*s", (int)(end - path), path))
            return -1;
        int made = *end || is_folder ? mkdir(way, 0755) : mknod(way, S_IFREG | 0644, 0);
        if (made < 0 ? errno != EEXIST : chown(way, init->uid, init->gid) < 0)
            return -1;
    }
    return 0;
}

static int add_private(const struct init *init, const char *path, mode_t mode, const char *name, cordon_error *error)
{
    char options[64];
    text_print(options, sizeof(options), "mode=%o,uid=%u,gid=%u,size=100%%", mode & 07777, init->uid, init->gid);
    if (make_mount_point(init, path, true) < 0)
        return fail_errno(error, "make '%s' in the virtual machine", path);
    if (!name[0])
        return boot_mount("tmpfs", path, PLAIN, options, error);
    if (mkdir(name, mode & 07777) < 0 || chown(name, init->uid, init->gid) < 0 ||
        mount(name, path, NULL, MS_BIND, NULL) < 0)
        return fail_errno(error, "mount '%s' in the virtual machine", path);
    return 0;
}

static int add_file(const struct init *init, const char *path, const char *contents, cordon_error *error)
{
    unlink(path); /* the image's may be a link that leads nowhere */
    if (make_mount_point(init, path, false) < 0 || (contents[0] && file_write_text(AT_FDCWD, path, contents) < 0))
        return fail_errno(error, "make '%s' in the virtual machine", path);
    return 0;
}

static int add_link(const struct init *init, const char *path, const char *text, cordon_error *error)
{
    char folder[PATH_MAX];
    if (!text_print(folder, sizeof(folder), "%s", path) || !path_to_parent(folder) ||
        make_mount_point(init, folder, true) < 0 || (symlink(text, path) < 0 && errno != EEXIST))
        return fail_errno(error, "make '%s' in the virtual machine", path);
    return 0;
}

static int add_tree(struct init *init, const char *path, mode_t mode, const char *name, cordon_error *error)
{
    setfsgid(init->gid);
    setfsuid(init->uid);
    int status = tree_receive(&init->service, init->scratch, name, path, NULL, error);
    setfsuid(0);
    setfsgid(0);
    if (status >= 0 && (make_mount_point(init, path, S_ISDIR(mode)) < 0 || mount(name, path, NULL, MS_BIND, NULL) < 0))
        return fail_errno(error, "mount '%s' in the virtual machine", path);
    return status < 0 ? status : 0;
}

int rootfs_make_read_only(const char *path, cordon_error *error)
{
    bool is_device_folder = text_equal(path, "/dev");
    if ((!text_equal(path, "/") && mount(path, path, NULL, MS_BIND | MS_REC, NULL) < 0) ||
        mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | (is_device_folder ? MS_NOSUID : PLAIN), NULL) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "make '%s' read-only in the virtual machine", path);
    return 0;
}

static int hide(const char *path, cordon_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    if (mount(S_ISDIR(status.st_mode) ? CLOSED_FOLDER : CLOSED_FILE, path, NULL, MS_BIND, NULL) < 0)
        return fail_errno(error, "hide '%s' in the virtual machine", path);
    return rootfs_make_read_only(path, error);
}

int rootfs_serve(struct init *init, enum init_request type, struct cursor *body, cordon_error *error)
{
    /* Copies, because a tree's messages overwrite the request. */
    AUTO_FREE char *path = strdup(cursor_string(body));
    mode_t mode = cursor_u32(body);
    AUTO_FREE char *text = strdup(cursor_string(body));
    if (!path || !text)
        return fail_memory(error);
    switch (body->failed ? 0 : type) {
    case INIT_PRIVATE:
        return add_private(init, path, mode, text, error);
    case INIT_FILE:
        return add_file(init, path, text, error);
    case INIT_LINK:
        return add_link(init, path, text, error);
    case INIT_TREE:
        return add_tree(init, path, mode, text, error);
    case INIT_MAKE_READ_ONLY:
        return rootfs_make_read_only(path, error);
    case INIT_HIDE:
        return hide(path, error);
    default:
        return files_unexpected(&init->service.message, error);
    }
}
