#include "protocol/tree.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <string.h>

struct sender {
    struct files_link *link;
    struct tree_options options;
    struct buffer path; /* the label, then the way from the top */
    size_t label_size;
    char target[PATH_MAX];
    cordon_error *error;
};

static int send_entry(struct sender *sender, int dir, const char *name, unsigned depth);

/* What vanishes from a folder while it is being sent was simply not there. */
static int unreadable(const struct sender *sender, unsigned depth)
{
    return errno == ENOENT && depth > 0 ? 0 : files_fail(sender->error, "read", sender->path.data);
}

static int send_child(struct sender *sender, int dir, const char *name, unsigned depth)
{
    struct buffer *path = &sender->path;
    size_t size = path->size;
    buffer_add_text(path, "/");
    buffer_add_text(path, name);
    if (path->failed)
        return fail_memory(sender->error);
    const struct tree_options *options = &sender->options;
    bool wanted = !options->wanted || options->wanted(options->owner, path->data + sender->label_size + 1);
    int status = wanted ? send_entry(sender, dir, name, depth) : 0;
    buffer_truncate(path, size);
    return status;
}

static int send_folder(struct sender *sender, int dir, const struct file_info *info, unsigned depth)
{
    if (depth == TREE_MAX_DEPTH)
        return fail(sender->error, CORDON_ERROR_LIMIT, "'%.*s' is more than %d folders deep", (int)sender->label_size,
                    sender->path.data, TREE_MAX_DEPTH);
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, info->path);
    if (!listing)
        return unreadable(sender, depth);
    int status = files_send_info(sender->link, info, sender->error);
    while (status == 0) {
        errno = 0;
        struct dirent *entry = listing_next(listing);
        if (!entry && errno)
            return files_fail(sender->error, "list", sender->path.data);
        if (!entry)
            return files_send(sender->link, FILES_LEAVE, NULL, 0, sender->error);
        status = send_child(sender, dirfd(listing), entry->d_name, depth + 1);
    }
    return status;
}

static int send_file(struct sender *sender, int dir, const struct file_info *info, unsigned depth)
{
    AUTO_CLOSE int fd = open_regular(dir, info->path);
    if (fd < 0)
        return unreadable(sender, depth);
    int status = files_send_info(sender->link, info, sender->error);
    if (status == 0)
        status = files_send_contents(sender->link, fd, sender->path.data, sender->error);
    return status < 0 ? status : files_send(sender->link, FILES_LEAVE, NULL, 0, sender->error);
}

static int send_contents(struct sender *sender, int dir, const struct file_info *info, unsigned depth)
{
    mode_t needed = info->kind == FILE_FOLDER ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool is_opened = sender->options.opens_closed && (info->mode & needed) != needed &&
                     fchmodat(dir, info->path, info->mode | needed, 0) == 0;
    int status = (info->kind == FILE_FOLDER ? send_folder : send_file)(sender, dir, info, depth);
    if (is_opened && fchmodat(dir, info->path, info->mode, 0) < 0 && status == 0)
        return files_fail(sender->error, "close again", sender->path.data);
    return status;
}

static int send_entry(struct sender *sender, int dir, const char *name, unsigned depth)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return unreadable(sender, depth);
    struct file_info info = file_info_of(name, &status);
    if (info.kind == FILE_FOLDER || info.kind == FILE_REGULAR)
        return send_contents(sender, dir, &info, depth);
    if (info.kind == FILE_OTHER && depth == 0)
        return fail(sender->error, CORDON_ERROR_INVALID, "'%s' is a device, FIFO or socket, which cannot be copied",
                    sender->path.data);
    if (info.kind == FILE_LINK) {
        if (read_link(dir, name, sender->target) < 0)
            return unreadable(sender, depth);
        info.target = sender->target;
    }
    return files_send_info(sender->link, &info, sender->error);
}

int tree_send(struct files_link *link, int dir, const char *name, const char *label, const struct tree_options *options,
              cordon_error *error)
{
    cordon_error cause;
    struct sender sender = { .link = link, .label_size = strlen(label), .error = &cause };
    if (options)
        sender.options = *options;
    buffer_add_text(&sender.path, label);
    int status = sender.path.failed ? fail_memory(&cause) : send_entry(&sender, dir, name, 0);
    buffer_free(&sender.path);
    if (status == 0)
        return files_send(link, FILES_DONE, NULL, 0, error);
    if (status != -CORDON_ERROR_TIMEOUT)
        files_refuse(link->socket, &cause, link->timeout_ms);
    if (error)
        *error = cause;
    return status;
}
