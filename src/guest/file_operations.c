#include "guest/file_operations.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/file_description.h"
#include "guest/file_watch.h"
#include "guest/folder_rebuild.h"
#include "guest/unsaved_scan.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/xattr.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static int send_done(struct files_link *link, cordon_error *error)
{
    return files_send(link, FILES_DONE, NULL, 0, error);
}

static unsigned parents_of(const struct files_request *request)
{
    return request->flags & CORDON_FILE_PARENTS ? LOCATE_MAKE_PARENTS : 0;
}

static int not_a_file(cordon_error *error, const char *action, const char *path)
{
    if (errno != EINVAL)
        return files_fail(error, action, path);
    error_set(error, CORDON_ERROR_INVALID, "cannot %s '%s': it is a device, FIFO or socket", action, path);
    error->system_errno = EINVAL;
    return -CORDON_ERROR_INVALID;
}

static int send_info_of(struct files_link *link, int fd, const char *path, cordon_error *error)
{
    char full[PATH_MAX];
    AUTO(buffer_free) struct buffer body = { 0 };
    if (file_description_put_open(&body, fd, file_description_absolute(path, full)) < 0)
        return files_fail(error, "look at", path);
    return files_send_body(link, FILES_INFO, &body, error);
}

static int serve_read(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSE int fd =
        locate(AT_FDCWD, request->path, LOCATE_FOLLOW_LAST, &at) < 0 ? -1 : open_regular(at.dir, at.name);
    if (fd < 0)
        return not_a_file(error, "read", request->path);
    int status = send_info_of(link, fd, request->path, error);
    if (status == 0)
        status = files_send_contents(link, fd, request->path, error);
    return status < 0 ? status : send_done(link, error);
}

/* A rename would get past a read-only mode, which a command's write does not. */
static int open_draft_for(const struct location *at, mode_t mode, struct draft *draft)
{
    struct stat old;
    bool exists = fstatat(at->dir, at->name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        errno = S_ISDIR(old.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    if (exists && faccessat(at->dir, at->name, W_OK, AT_EACCESS) < 0)
        return -1;
    if (!exists && !mode)
        return draft_open(draft, at->dir, DEFFILEMODE);
    mode = (mode ? mode : old.st_mode) & ACCESSPERMS;
    return draft_open(draft, at->dir, mode) < 0 ? -1 : fchmod(draft->fd, mode);
}

/* Fills the draft until the client says that it is whole. */
static int receive_draft(struct files_link *link, int fd, const char *path, cordon_error *error)
{
    struct cursor *body = &link->message.body;
    int type;
    while ((type = files_receive(link, error)) >= 0 && type != FILES_DONE) {
        if (type == FILES_DATA) {
            if (write_all(fd, body->at, body->left) < 0)
                return files_fail(error, "write", path);
            continue;
        }
        const char *name = cursor_string(body);
        const char *value = cursor_string(body);
        if (type != FILES_ATTRIBUTE || body->failed)
            return files_unexpected(&link->message, error);
        if (xattrs_set_user_text(fd, name, value) < 0)
            return files_fail(error, "set an extended attribute of", path);
    }
    return type < 0 ? type : 0;
}

/* Sets the mode and time that it has already, under its name, which is what a watch is told of. */
static void notify_watches(const struct location *at, int fd)
{
    struct stat made;
    struct stat named;
    if (fstat(fd, &made) < 0 || fstatat(at->dir, at->name, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
        made.st_ino != named.st_ino)
        return;
    if (fchmodat(at->dir, at->name, made.st_mode & ACCESSPERMS, AT_SYMLINK_NOFOLLOW) == 0)
        (void)utimensat(at->dir, at->name, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, made.st_mtim },
                        AT_SYMLINK_NOFOLLOW);
}

static int serve_write(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO(draft_drop) struct draft draft = NO_DRAFT;
    errno = EISDIR;
    if (text_ends_with(request->path, "/") ||
        locate(AT_FDCWD, request->path, LOCATE_FOLLOW_LAST | parents_of(request), &at) < 0 ||
        open_draft_for(&at, request->mode, &draft) < 0)
        return not_a_file(error, "write", request->path);
    int status = send_done(link, error);
    if (status < 0 || (status = receive_draft(link, draft.fd, request->path, error)) < 0)
        return status;
    bool notifies = (request->flags & CORDON_FILE_NOTIFY) && faccessat(at.dir, at.name, F_OK, AT_EACCESS) < 0;
    if (draft_publish(&draft, at.name) < 0)
        return files_fail(error, "write", request->path);
    if (notifies)
        notify_watches(&at, draft.fd);
    return send_info_of(link, draft.fd, request->path, error);
}

static int describe(struct files_link *link, int dir, const char *name, const char *path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (file_description_put(&body, dir, name, path) < 0)
        return files_fail(error, "look at", path);
    return files_send_body(link, FILES_INFO, &body, error);
}

static int serve_stat(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    char full[PATH_MAX];
    AUTO_LOCATION at = NO_LOCATION;
    if (locate(AT_FDCWD, request->path, 0, &at) < 0)
        return files_fail(error, "look at", request->path);
    return describe(link, at.dir, at.name, file_description_absolute(request->path, full), error);
}

static int serve_list(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSEDIR DIR *listing =
        locate(AT_FDCWD, request->path, LOCATE_FOLLOW_LAST, &at) < 0 ? NULL : listing_open(at.dir, at.name);
    if (!listing)
        return files_fail(error, "list", request->path);
    char full[PATH_MAX];
    const char *folder = file_description_absolute(request->path, full);
    for (struct dirent *entry; (entry = listing_next(listing));) {
        char path[PATH_MAX];
        int status = path_join(path, folder, entry->d_name) ? describe(link, dirfd(listing), entry->d_name, path, error)
                                                            : files_fail(error, "list", request->path);
        if (status < 0 && status != -CORDON_ERROR_NOT_FOUND)
            return status;
    }
    return send_done(link, error);
}

static int serve_make_folder(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    if (locate(AT_FDCWD, request->path, parents_of(request), &at) < 0)
        return files_fail(error, "make the folder", request->path);
    if (parents_of(request) && file_description_kind_behind(at.dir, at.name) == FILE_FOLDER)
        return send_done(link, error);
    if (request->mode)
        umask(0);
    if (mkdirat(at.dir, at.name, request->mode ? request->mode & (ACCESSPERMS | S_ISVTX) : ACCESSPERMS) < 0)
        return files_fail(error, "make the folder", request->path);
    return send_done(link, error);
}

static int move(const struct location *from, const struct location *to, bool is_folder)
{
    if (renameat(from->dir, from->name, to->dir, to->name) == 0)
        return 0;
    if (errno != EXDEV || !is_folder)
        return -1;
    folder_rebuild_if_needed(from->dir, from->name, NULL);
    return renameat(from->dir, from->name, to->dir, to->name);
}

static int serve_move(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION from = NO_LOCATION;
    AUTO_LOCATION to = NO_LOCATION;
    struct stat status;
    if (locate(AT_FDCWD, request->path, 0, &from) < 0 || fstatat(from.dir, from.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return files_fail(error, "move", request->path);
    if (locate(AT_FDCWD, request->other, parents_of(request), &to) == 0 &&
        move(&from, &to, S_ISDIR(status.st_mode)) == 0)
        return send_done(link, error);
    char action[512];
    int cause = errno;
    text_print(action, sizeof(action), "move '%.490s' to", request->path);
    errno = cause;
    return files_fail(error, action, request->other);
}

static int remove_at(const struct location *at, bool recursive)
{
    struct stat status;
    errno = EINVAL;
    if (!tree_name_is_plain(at->name) || fstatat(at->dir, at->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (recursive)
        return remove_tree(at->dir, at->name);
    return unlinkat(at->dir, at->name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

static int serve_remove(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    /* With a trailing slash, a link would stand for the folder that it leads to. */
    char path[PATH_MAX];
    text_print(path, sizeof(path), "%s", request->path);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    AUTO_LOCATION at = NO_LOCATION;
    if (locate(AT_FDCWD, path, 0, &at) < 0 || remove_at(&at, request->flags & CORDON_FILE_RECURSIVE) < 0)
        return files_fail(error, "remove", request->path);
    return send_done(link, error);
}

static int serve_tree_in(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    char path[PATH_MAX];
    AUTO_LOCATION at = NO_LOCATION;
    bool into = request->other[0] && file_description_kind_behind(AT_FDCWD, request->path) == FILE_FOLDER;
    if (!path_join(path, request->path, into ? request->other : "") ||
        locate(AT_FDCWD, path, LOCATE_FOLLOW_LAST | parents_of(request), &at) < 0)
        return files_fail(error, "write", request->path);
    int status = tree_receive(link, at.dir, at.name, path, NULL, error);
    if (status < 0)
        return status;
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u32(&body, (uint32_t)status);
    return files_send_body(link, FILES_DONE, &body, error);
}

static int serve_tree_out(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    if (locate(AT_FDCWD, request->path, LOCATE_FOLLOW_LAST, &at) < 0)
        return files_fail(error, "read", request->path);
    return tree_send(link, at.dir, at.name, request->path, NULL, error);
}

static bool is_not_listed(void *owner, const char *path)
{
    return !strings_contain(owner, path);
}

static int serve_private_out(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO(strings_free) struct strings left_out = { 0 };
    const struct tree_options options = { .wanted = is_not_listed, .owner = &left_out, .opens_closed = true };
    int status = files_expect(link, FILES_DATA, error);
    if (status < 0)
        return status;
    cursor_strings(&link->message.body, &left_out);
    return left_out.failed ? fail_memory(error)
                           : tree_send(link, AT_FDCWD, request->path, request->path, &options, error);
}

int file_operations_serve(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    static const struct {
        uint16_t type;
        int (*serve)(struct files_link *link, const struct files_request *request, cordon_error *error);
    } operations[] = {
        { FILES_READ, serve_read },
        { FILES_WRITE, serve_write },
        { FILES_STAT, serve_stat },
        { FILES_LIST, serve_list },
        { FILES_MAKE_FOLDER, serve_make_folder },
        { FILES_MOVE, serve_move },
        { FILES_REMOVE, serve_remove },
        { FILES_WATCH, file_watch_serve },
        { FILES_TREE_IN, serve_tree_in },
        { FILES_TREE_OUT, serve_tree_out },
        { FILES_PRIVATE_OUT, serve_private_out },
        { FILES_UNSAVED_OUT, unsaved_scan_serve },
    };
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (operations[i].type == request->type)
            return operations[i].serve(link, request, error);
    return fail(error, CORDON_ERROR_UNAVAILABLE, "Cordon inside the sandbox is too old for file operation %u",
                request->type);
}
