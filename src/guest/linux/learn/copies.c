#include "guest/linux/learn/copies.h"

#include "base/path.h"
#include "base/scope.h"
#include "guest/linux/calls/target.h"
#include "guest/linux/learn/known_paths.h"
#include "guest/linux/learn/learner_link.h"
#include "os/descriptors.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>

static dev_t *private_devices;
static size_t private_device_count;

bool copies_are_allowed_on(dev_t device)
{
    for (size_t i = 0; i < private_device_count; i++)
        if (private_devices[i] == device)
            return true;
    return false;
}

void copies_set_folders(const struct strings *private_folders)
{
    for (size_t i = 0; i < private_folders->count; i++) {
        struct stat status;
        if (lstat(private_folders->items[i], &status) < 0 || copies_are_allowed_on(status.st_dev))
            continue;
        dev_t *device = array_append(&private_devices, &private_device_count, sizeof(*device));
        if (device)
            *device = status.st_dev;
    }
}

static int make_empty_file(const struct target *target, const struct learn_entry *entry)
{
    AUTO_CLOSE int fd = openat(target->dir, target->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    return fd < 0 || ftruncate(fd, (off_t)entry->size_bytes) < 0 ? -1 : fchmod(fd, entry->mode & ACCESSPERMS);
}

static int make_node(const struct target *target, const struct learn_entry *entry)
{
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->link_text, target->dir, target->name);
    /* The guest has yet to put the entries into it. */
    if (S_ISDIR(entry->mode))
        return mkdirat(target->dir, target->name, (entry->mode & ACCESSPERMS) | S_IRWXU);
    return make_empty_file(target, entry);
}

static void make_copy(struct known_path *known, const struct learn_entry *entry)
{
    AUTO_TARGET(target);
    struct stat folder;
    if (target_at(known->path, &target) || fstat(target.dir, &folder) < 0 || !copies_are_allowed_on(folder.st_dev) ||
        make_node(&target, entry) < 0 || target_refresh(&target))
        return;
    (void)utimensat(target.dir, target.name, (struct timespec[]){ entry->modified, entry->modified },
                    AT_SYMLINK_NOFOLLOW);
    known->copy = target.identity.inode;
    known->is_empty = S_ISREG(entry->mode);
}

static int take_answer(void *known, struct message *reply)
{
    struct learn_entry entry;
    if (learn_entry_get(&reply->body, &entry))
        make_copy(known, &entry);
    return 0;
}

bool copies_make(const char *path)
{
    struct known_path *known = known_path_get(path);
    if (!known || known->is_asked)
        return false;
    known->is_asked = true;
    learner_link_ask(LEARN_LOOK, path, take_answer, known);
    return known->copy != 0;
}

static int take_folder_entry(void *folder, struct message *reply)
{
    struct learn_entry entry;
    char path[PATH_MAX];
    if (!learn_entry_get(&reply->body, &entry) || !path_join(path, folder, entry.name))
        return 0;
    struct known_path *known = known_path_get(path);
    if (known && !known->is_asked) {
        known->is_asked = true;
        make_copy(known, &entry);
    }
    return 0;
}

static int fill_folder(const char *path)
{
    struct known_path *known = known_path_get(path);
    if (!known || known->is_listed)
        return 0;
    int cause = learner_link_ask(LEARN_FETCH, path, take_folder_entry, (void *)path);
    known->is_listed = !cause;
    return cause;
}

static int take_bytes(void *fd, struct message *reply)
{
    return write_all(*(int *)fd, reply->body.at, reply->body.left) < 0 ? errno : 0;
}

/* It writes from the start and does not truncate, so that what the command has appended meanwhile stays. */
static int fill_file(const struct known_path *known, const struct stat *status)
{
    AUTO_TARGET(target);
    char link[DESCRIPTOR_PATH_SIZE];
    struct stat opened;
    if (target_at(known->path, &target) || target_file(&target) < 0 || fstat(target.file, &opened) < 0 ||
        opened.st_dev != status->st_dev || opened.st_ino != status->st_ino)
        return EIO;
    descriptor_path(target.file, link);
    AUTO_CLOSE int fd = chmod(link, S_IWUSR) < 0 ? -1 : open(link, O_WRONLY | O_CLOEXEC);
    int cause = fd < 0 ? errno : learner_link_ask(LEARN_FETCH, known->path, take_bytes, &fd);
    (void)chmod(link, status->st_mode & ACCESSPERMS);
    (void)futimens(fd, (struct timespec[]){ status->st_atim, status->st_mtim });
    return cause;
}

bool copies_include(const char *path, const struct stat *status)
{
    const struct known_path *known = known_path_find(path);
    return known && known->copy == status->st_ino && copies_are_allowed_on(status->st_dev);
}

int copies_fill(const char *path, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return copies_are_allowed_on(status->st_dev) ? fill_folder(path) : 0;
    struct known_path *known = known_path_find(path);
    if (!copies_include(path, status) || !known->is_empty)
        return 0;
    int cause = known->is_refused ? EACCES : fill_file(known, status);
    known->is_empty = known->is_refused = cause != 0;
    return cause;
}

void copies_skip_contents(const char *path)
{
    struct known_path *known = known_path_find(path);
    if (known)
        known->is_empty = false;
}
