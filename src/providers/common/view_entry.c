#include "providers/common/view_entry.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "protocol/guest.h"

#include <fcntl.h>

bool view_entry_is_needed(const struct entry *entry, bool as_host_root)
{
    return !entry->idle && (!entry->root_only || as_host_root);
}

uint8_t view_entry_rights(const struct entry *entry)
{
    if (entry->kind == ENTRY_HIDDEN || entry->kind == ENTRY_LINK || S_ISLNK(entry->mode))
        return 0;
    if (entry->kind == ENTRY_FOLDER)
        return PATH_LIST;
    if (entry->kind == ENTRY_TERMINALS || S_ISCHR(entry->mode) || S_ISBLK(entry->mode))
        return PATH_LIST | PATH_DEVICE;
    return PATH_LIST | PATH_READ | (entry->writable || entry->cache || entry->copy_on_write ? PATH_WRITE : 0);
}

int view_entry_check_source(const struct entry *entry, int opened)
{
    struct stat status;
    AUTO_CLOSE int fd = opened;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if ((status.st_mode ^ entry->mode) & S_IFMT ||
        (entry->inode && (status.st_dev != entry->device || status.st_ino != entry->inode))) {
        errno = ESTALE;
        return -1;
    }
    return take_fd(&fd);
}

int view_entry_open_source(const struct entry *entry)
{
    return view_entry_check_source(entry, open_without_links(AT_FDCWD, entry->source));
}
