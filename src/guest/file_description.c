#include "guest/file_description.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/file_account.h"
#include "os/descriptors.h"
#include "os/locate.h"
#include "os/xattr.h"

#include <fcntl.h>

const char *file_description_absolute(const char *path, char out[PATH_MAX])
{
    char current[PATH_MAX];
    if (!getcwd(current, sizeof(current)) || !path_join(out, current, path))
        return path;
    path_clean(out);
    return out;
}

enum file_kind file_description_kind_behind(int dir, const char *name)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct stat status;
    if (locate(dir, name, LOCATE_FOLLOW_LAST, &at) < 0 || fstatat(at.dir, at.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return FILE_NONE;
    return file_kind_of(status.st_mode);
}

/* Where a link leads, through any others. If a folder on the way is missing, its text is taken from where it lies. */
static const char *resolve(int dir, const char *name, const struct file_info *link, char out[PATH_MAX])
{
    char own[DESCRIPTOR_PATH_SIZE];
    char folder[PATH_MAX];
    AUTO_LOCATION at = NO_LOCATION;
    bool found = locate(dir, name, LOCATE_FOLLOW_LAST, &at) == 0 &&
                 read_link(AT_FDCWD, descriptor_path(at.dir, own), folder) == 0;
    if (!found && !(text_print(folder, sizeof(folder), "%s", link->path) && path_to_parent(folder)))
        return NULL;
    if (folder[0] != '/' || !path_join(out, folder, found ? at.name : link->target))
        return NULL;
    path_clean(out);
    return out;
}

static int put(struct buffer *body, int fd, struct file_info *info)
{
    AUTO(buffer_free) struct buffer attributes = { 0 };
    if (info->kind == FILE_REGULAR || info->kind == FILE_FOLDER)
        xattrs_put_user_texts(fd, FILES_MAX_ATTRIBUTE_BYTES, &attributes);
    info->attributes = cursor_over(attributes.data, attributes.size);
    body->failed |= attributes.failed;
    file_account_name_owners(info);
    file_info_put(body, info);
    return 0;
}

int file_description_put_open(struct buffer *body, int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    struct file_info info = file_info_of(path, &status);
    return put(body, fd, &info);
}

int file_description_put(struct buffer *body, int dir, const char *name, const char *path)
{
    char target[PATH_MAX];
    char resolved[PATH_MAX];
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    struct file_info info = file_info_of(path, &status);
    if (info.kind == FILE_LINK && read_link(dir, name, target) == 0) {
        info.target = target;
        info.target_kind = file_description_kind_behind(dir, name);
        info.target_path = resolve(dir, name, &info, resolved);
    }
    AUTO_CLOSE int fd = open_path_only(dir, name, O_NOFOLLOW);
    return put(body, fd, &info);
}
