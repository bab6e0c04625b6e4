#include "protocol/tree.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

enum { KEPT_MODE_BITS = ACCESSPERMS | S_ISVTX };

/* A folder or file that has been begun and not yet left. */
struct level {
    int dir; /* -1 for a file */
    size_t outer_path_size;
    mode_t mode;
    struct timespec modified;
    bool keeps_its_own; /* the destination itself, merged into, keeps its mode and time */
};

struct reader {
    int top_dir;
    const char *top_name;
    struct tree_options options;
    struct level levels[TREE_MAX_DEPTH + 1];
    size_t depth;
    struct draft draft;
    struct buffer path; /* for messages */
    uint64_t bytes, entries;
    int left_out;
    bool done, disk_measured, disk_limits;
    cordon_error *error;
};

bool tree_name_is_plain(const char *name)
{
    return name[0] && strlen(name) <= NAME_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

static int unwritable(const struct reader *reader)
{
    return files_fail(reader->error, "write", reader->path.data);
}

static int current_dir(const struct reader *reader)
{
    return reader->depth ? reader->levels[reader->depth - 1].dir : reader->top_dir;
}

static const char *current_name(const struct reader *reader)
{
    return reader->depth ? path_name(reader->path.data) : reader->top_name;
}

/* Returns 1 if something is there that the entry may replace or merge into, 0 if nothing is. */
static int check_place(const struct reader *reader, enum file_kind kind)
{
    static const char *const names[] = { "", "file", "folder", "link", "device, FIFO or socket" };
    struct stat status;
    if (fstatat(current_dir(reader), current_name(reader), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : unwritable(reader);
    enum file_kind present = file_kind_of(status.st_mode);
    bool swappable = present != FILE_FOLDER && present != FILE_OTHER && kind != FILE_FOLDER;
    /* Whoever names a link as the destination means what it leads to, and a sandbox may have put it there. */
    if (present == kind || (swappable && (reader->depth > 0 || present != FILE_LINK)))
        return 1;
    return fail(reader->error, CORDON_ERROR_CONFLICT, "'%s' is a %s, which a copy does not replace with a %s%s",
                reader->path.data, names[present], names[kind],
                present == FILE_LINK ? " or write through: name what it leads to" : "");
}

static int enter_folder(struct reader *reader, struct level *level, bool exists)
{
    int dir = current_dir(reader);
    const char *name = current_name(reader);
    struct stat status;
    if (!exists && mkdirat(dir, name, S_IRWXU) < 0)
        return unwritable(reader);
    AUTO_CLOSE int fd = open_folder(dir, name);
    if (fd < 0 || fstat(fd, &status) < 0)
        return unwritable(reader);
    level->keeps_its_own = exists && reader->depth == 0;
    /* An earlier copy may have left it read-only. If this fails, so does what needs it, with a better message. */
    if (!level->keeps_its_own && (status.st_mode & S_IRWXU) != S_IRWXU)
        (void)fchmod(fd, (status.st_mode & ALLPERMS) | S_IRWXU);
    level->dir = take_fd(&fd);
    return 0;
}

static int make_link(const struct reader *reader, const struct file_info *info)
{
    AUTO(draft_drop) struct draft draft = NO_DRAFT;
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, info->modified };
    if (draft_link(&draft, current_dir(reader), info->target) < 0)
        return unwritable(reader);
    (void)utimensat(draft.dir, draft.name, times, AT_SYMLINK_NOFOLLOW); /* not every file system keeps a link's time */
    return draft_publish(&draft, current_name(reader)) < 0 ? unwritable(reader) : 0;
}

static int check_room(const struct reader *reader, uint64_t more_bytes)
{
    uint64_t most = reader->options.max_bytes;
    if (most && more_bytes > most - reader->bytes)
        return fail(reader->error, CORDON_ERROR_LIMIT, "the copy is over the limit of %llu bytes%s",
                    (unsigned long long)most, reader->disk_limits ? ", nine tenths of the disk's free space" : "");
    return 0;
}

/* At the first file, since the destination itself may be a mount point. */
static void measure_disk(struct reader *reader)
{
    struct statvfs disk;
    reader->disk_measured = true;
    if (fstatvfs(current_dir(reader), &disk) < 0 || !disk.f_blocks)
        return;
    uint64_t room_bytes = (uint64_t)disk.f_bavail * disk.f_frsize / 10 * 9 + 1;
    reader->disk_limits = !reader->options.max_bytes || room_bytes < reader->options.max_bytes;
    if (reader->disk_limits)
        reader->options.max_bytes = room_bytes;
}

static int admit(struct reader *reader, const struct file_info *info)
{
    if (reader->depth == 0 ? reader->entries > 0 || info->kind == FILE_OTHER : !tree_name_is_plain(info->path))
        return fail(reader->error, CORDON_ERROR_PROTOCOL, "the copy holds an entry that does not belong in '%s'",
                    reader->path.data);
    if (info->kind == FILE_FOLDER && reader->depth == TREE_MAX_DEPTH)
        return fail(reader->error, CORDON_ERROR_LIMIT, "the copy is more than %d folders deep", TREE_MAX_DEPTH);
    uint64_t most = reader->options.max_entries ? reader->options.max_entries : INT_MAX;
    if (++reader->entries > most)
        return fail(reader->error, CORDON_ERROR_LIMIT, "the copy has more than %llu entries", (unsigned long long)most);
    if (info->kind != FILE_REGULAR)
        return 0;
    if (reader->options.spares_disk && !reader->disk_measured)
        measure_disk(reader);
    return check_room(reader, info->size_bytes);
}

static int begin_entry(struct reader *reader, struct cursor *body)
{
    struct file_info info;
    int status = file_info_get(body, &info, reader->error);
    if (status < 0 || (status = admit(reader, &info)) < 0)
        return status;
    if (info.kind == FILE_OTHER) {
        reader->left_out++;
        return 0;
    }
    /* On a folder, setgid only gives new files their group. */
    mode_t kept_bits = KEPT_MODE_BITS | (info.kind == FILE_FOLDER ? S_ISGID : 0);
    struct level level = { -1, reader->path.size, info.mode & kept_bits, info.modified, false };
    if (reader->depth)
        buffer_add_format(&reader->path, "/%s", info.path);
    int exists = reader->path.failed ? fail_memory(reader->error) : check_place(reader, info.kind);
    if (exists < 0)
        return exists;
    if (info.kind == FILE_LINK) {
        status = make_link(reader, &info);
        buffer_truncate(&reader->path, level.outer_path_size);
        return status;
    }
    if (info.kind == FILE_FOLDER)
        status = enter_folder(reader, &level, exists);
    else if (draft_open(&reader->draft, current_dir(reader), S_IRUSR | S_IWUSR) < 0)
        status = unwritable(reader);
    if (status == 0)
        reader->levels[reader->depth++] = level;
    return status;
}

static int add_data(struct reader *reader, const struct cursor *body)
{
    int status = check_room(reader, body->left);
    if (status < 0)
        return status;
    reader->bytes += body->left;
    return write_all(reader->draft.fd, body->at, body->left) < 0 ? unwritable(reader) : 0;
}

static int leave(struct reader *reader)
{
    const struct level *level = &reader->levels[--reader->depth];
    AUTO_CLOSE int folder = level->dir;
    int fd = folder >= 0 ? folder : reader->draft.fd;
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, level->modified };
    /* EPERM: a folder of someone else's, or a file system without modes. */
    if (!level->keeps_its_own && (futimens(fd, times) < 0 || fchmod(fd, level->mode) < 0) && errno != EPERM)
        return unwritable(reader);
    if (folder < 0 && draft_publish(&reader->draft, current_name(reader)) < 0)
        return unwritable(reader);
    draft_drop(&reader->draft);
    buffer_truncate(&reader->path, level->outer_path_size);
    return 0;
}

static int feed(struct reader *reader, struct message *message)
{
    bool in_file = reader->draft.fd >= 0;
    if (message->type == FILES_INFO && !in_file)
        return begin_entry(reader, &message->body);
    if (message->type == FILES_DATA && in_file)
        return add_data(reader, &message->body);
    if (message->type == FILES_LEAVE && reader->depth > 0)
        return leave(reader);
    reader->done = message->type == FILES_DONE && reader->depth == 0 && reader->entries > 0;
    return reader->done ? 0 : files_unexpected(message, reader->error);
}

int tree_receive(struct files_link *link, int dir, const char *name, const char *label,
                 const struct tree_options *options, cordon_error *error)
{
    struct reader reader = { .top_dir = dir, .top_name = name, .draft = NO_DRAFT, .error = error };
    if (options)
        reader.options = *options;
    buffer_add_text(&reader.path, label);
    int status = reader.path.failed ? fail_memory(error) : 0;
    while (status >= 0 && !reader.done && (status = files_receive(link, error)) >= 0)
        status = feed(&reader, &link->message);
    draft_drop(&reader.draft);
    while (reader.depth)
        close_fd(&reader.levels[--reader.depth].dir);
    buffer_free(&reader.path);
    return status < 0 ? status : reader.left_out;
}
