#include "sandbox/guard/access.h"

#include "base/scope.h"
#include "os/acl.h"
#include "os/descriptors.h"
#include "os/locate.h"

#include <fcntl.h>
#include <sys/statvfs.h>

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

/* The path shows that the file lies in the root, and the descriptor that no mount hides it from the sandbox. */
int guard_access_open(const struct guard_service *service, const struct root_file *name, int proof,
                      struct access_file *file)
{
    const struct entry *root = service->roots[name->root];
    AUTO_LOCATION at = NO_LOCATION;
    struct stat theirs;
    struct statvfs mount;
    if (locate(name->root_fd, name->path[0] ? name->path : ".", LOCATE_BENEATH, &at) < 0 ||
        (file->fd = open_path_only(at.dir, at.name, O_NOFOLLOW)) < 0 || fstat(file->fd, &file->status) < 0 ||
        fstat(proof, &theirs) < 0)
        return -1;
    if (theirs.st_dev != file->status.st_dev || theirs.st_ino != file->status.st_ino)
        return refuse(ESTALE);
    if (!S_ISREG(theirs.st_mode) && !S_ISDIR(theirs.st_mode) && !S_ISFIFO(theirs.st_mode) && !S_ISSOCK(theirs.st_mode))
        return refuse(EOPNOTSUPP);
    file->is_writable = fstatvfs(proof, &mount) == 0 && !(mount.f_flag & ST_RDONLY);
    file->is_id_mapped = service->has_spare_id;
    file->user = file->is_id_mapped ? root->uid : geteuid();
    file->group = file->is_id_mapped ? root->gid : getegid();
    return 0;
}

void guard_access_close(struct access_file *file)
{
    close_fd(&file->fd);
}

/* An exchange serves both ways, and keeps the host's root apart from the sandbox's. */
static void map_ids(const struct access_file *file, struct buffer *acl)
{
    acl_swap_ids(acl, (const uid_t[]){ file->user, geteuid() }, (const gid_t[]){ file->group, getegid() });
}

int guard_access_read_acl(const struct access_file *file, uint8_t kind, struct buffer *acl)
{
    if (kind >= ACL_NONE)
        return refuse(EINVAL);
    if (acl_read(file->fd, kind, acl) < 0)
        return -1;
    map_ids(file, acl);
    return 0;
}

static int set_mode(const struct access_file *file, mode_t mode)
{
    char path[DESCRIPTOR_PATH_SIZE];
    return chmod(descriptor_path(file->fd, path), mode);
}

/* A setuid or setgid bit goes first, since root's changes would leave it in place. */
static int begin_change(const struct access_file *file)
{
    mode_t mode = file->status.st_mode;
    if (!file->is_writable || file->status.st_uid != file->user)
        return refuse(file->is_writable ? EPERM : EROFS);
    return !S_ISDIR(mode) && (mode & (S_ISUID | S_ISGID)) ? set_mode(file, mode & ACCESSPERMS) : 0;
}

int guard_access_write_acl(const struct access_file *file, uint8_t kind, struct buffer *acl)
{
    if (kind >= ACL_NONE || acl->failed)
        return refuse(acl->failed ? ENOMEM : EINVAL);
    map_ids(file, acl);
    return begin_change(file) < 0 ? -1 : acl_write(file->fd, kind, acl);
}

/* Through an id-mapped mount, a file of another user or group can be neither written nor removed. */
static int set_owner(const struct access_file *file, uid_t user, gid_t group)
{
    char path[DESCRIPTOR_PATH_SIZE];
    return file->is_id_mapped ? refuse(EPERM) : chown(descriptor_path(file->fd, path), user, group);
}

int guard_access_copy_group(const struct access_file *file, const int *models, size_t count)
{
    gid_t group = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat model;
        if (fstat(models[i], &model) < 0 || (i > 0 && model.st_gid != group))
            return refuse(EPERM);
        group = model.st_gid;
    }
    return !count ? refuse(EINVAL) : begin_change(file) < 0 ? -1 : set_owner(file, (uid_t)-1, group);
}

int guard_access_pass_on(const struct access_file *old, const struct access_file *file, mode_t mode, bool with_acl)
{
    const struct stat *was = &old->status;
    const struct stat *is = &file->status;
    AUTO(buffer_free) struct buffer acl = { 0 };
    mode &= ACCESSPERMS;
    if (!S_ISREG(was->st_mode) || !S_ISREG(is->st_mode) || is->st_nlink != 1)
        return refuse(EINVAL);
    if (!with_acl && was->st_uid == is->st_uid && was->st_gid == is->st_gid && mode == (is->st_mode & ACCESSPERMS))
        return 0;
    /* It is closed to all others for as long as it is only half what it should be. */
    if (begin_change(file) < 0 || (with_acl && acl_read(old->fd, ACL_OF_FILE, &acl) < 0) ||
        set_mode(file, mode & S_IRWXU) < 0)
        return -1;
    bool has_group = was->st_gid == is->st_gid || set_owner(file, (uid_t)-1, was->st_gid) == 0;
    if (with_acl && acl_write(file->fd, ACL_OF_FILE, &acl) < 0)
        mode &= acl_safe_mode(&acl);
    if (!has_group)
        mode &= acl_safe_mode_without_group(mode);
    if (set_mode(file, mode) < 0)
        return -1;
    /* Only root can, and for anyone else the file changes hands as it would outside. */
    if (was->st_uid != is->st_uid && !(mode & ~was->st_mode))
        (void)set_owner(file, was->st_uid, (gid_t)-1);
    return 0;
}
