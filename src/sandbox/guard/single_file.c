#include "sandbox/guard/single_file.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"

#include <fcntl.h>

enum { PASSED_FLAGS = O_ACCMODE | O_APPEND | O_TRUNC | O_SYNC };

/* Where commands can change the way to it, they could have the keeper open another file. */
bool single_file_is_root(const struct view *view, const struct entry *entry)
{
    if (entry->kind != ENTRY_BIND || !entry->writable || !S_ISREG(entry->mode) || entry->origin == ORIGIN_DEVICE)
        return false;
    for (const struct entry *other = view->entries; other < view->entries + view->count; other++)
        if (other->kind == ENTRY_BIND && other->writable && S_ISDIR(other->mode) &&
            path_within(entry->source, other->source))
            return false;
    return true;
}

int single_file_open_folder(const struct entry *entry)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", entry->source);
    path_to_parent(folder);
    return open_without_links(AT_FDCWD, folder);
}

static int create(const struct entry *entry, int flags, mode_t mode)
{
    AUTO_CLOSE int dir = single_file_open_folder(entry);
    /* No more open than the file that was granted. */
    return dir < 0 ? -1
                   : openat(dir, path_name(entry->source), flags | O_CREAT | O_EXCL | O_CLOEXEC,
                            mode & entry->mode & ACCESSPERMS);
}

int single_file_open(const struct entry *entry, uint32_t flags, uint32_t mode)
{
    struct stat status;
    int passed = (int)(flags & PASSED_FLAGS);
    if (flags & O_CREAT)
        return create(entry, passed, mode);
    AUTO_CLOSE int file = open_without_links(AT_FDCWD, entry->source);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    /* The sandbox has none of root's privileges, which the keeper may have. */
    bool writes = passed & (O_ACCMODE | O_TRUNC);
    if (!S_ISREG(status.st_mode) || (writes && status.st_uid == geteuid() && !(status.st_mode & S_IWUSR))) {
        errno = EACCES;
        return -1;
    }
    if (descriptor_is_path_only((int)flags))
        return take_fd(&file);
    /* It must not wait for a lease. */
    AUTO_CLOSE int fd = descriptor_reopen(file, passed | O_NONBLOCK);
    return fd < 0 || fcntl(fd, F_SETFL, passed) < 0 ? -1 : take_fd(&fd);
}
