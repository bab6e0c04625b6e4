#include "sandbox/home/placement.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define ASIDE_SUFFIX ".cordon-aside"

static const char *aside_name(const char *name, char out[NAME_MAX + 1])
{
    text_print(out, NAME_MAX + 1, "%.*s" ASIDE_SUFFIX, (int)(NAME_MAX - strlen(ASIDE_SUFFIX)), name);
    return out;
}

/* Returns 1 if something of that type is at `path`, in `dir`, and 0 if the name is now free. No type is 0. */
static int make_room(const struct placement *placement, int dir, const char *path, mode_t type)
{
    const char *name = path_name(path);
    char aside[NAME_MAX + 1];
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if ((status.st_mode & S_IFMT) == type)
        return 1;
    if (remove_tree(dir, aside_name(name, aside)) < 0 || run_log_add(placement->log, PLACED_ASIDE, path) < 0 ||
        renameat(dir, name, dir, aside) < 0)
        return -1;
    strings_add_format(placement->notices,
                       "the kept home's ~/%s is in the way of what Cordon shows there, and is %s during this run", path,
                       aside);
    return 0;
}

static int add_folder(const struct placement *placement, int dir, const char *path)
{
    int found = make_room(placement, dir, path, S_IFDIR);
    if (found)
        return found;
    return run_log_add(placement->log, PLACED_FOLDER, path) < 0 ? -1 : mkdirat(dir, path_name(path), 0755);
}

/* A command may have closed the folder to its own user. */
static int enter(int dir, const char *name)
{
    struct stat status;
    char path[DESCRIPTOR_PATH_SIZE];
    AUTO_CLOSE int folder = open_path_only(dir, name, O_DIRECTORY | O_NOFOLLOW);
    if (folder < 0 || fstat(folder, &status) < 0 ||
        ((status.st_mode & S_IRWXU) != S_IRWXU &&
         chmod(descriptor_path(folder, path), (status.st_mode & ACCESSPERMS) | S_IRWXU) < 0))
        return -1;
    return take_fd(&folder);
}

/* Returns the folder that holds `path`. */
static int open_parent(const struct placement *placement, const char *path, bool makes_folders)
{
    char above[PATH_MAX];
    AUTO_CLOSE int dir = enter(placement->files, ".");
    for (const char *end = path; dir >= 0 && (end = strchr(end, '/')); end++) {
        text_print(above, sizeof(above), "%.*s", (int)(end - path), path);
        AUTO_CLOSE int parent = dir;
        dir = makes_folders && add_folder(placement, parent, above) < 0 ? -1 : enter(parent, path_name(above));
    }
    return take_fd(&dir);
}

static int add_file(int dir, const char *name, const char *contents)
{
    AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 ? -1 : write_all(fd, contents, strlen(contents));
}

static int add_mount_point(const struct placement *placement, int dir, const char *path)
{
    int found = make_room(placement, dir, path, S_IFREG);
    if (found)
        return found;
    return run_log_add(placement->log, PLACED_MOUNT_POINT, path) < 0 ? -1 : add_file(dir, path_name(path), "");
}

static bool is_mounted(const struct placement *placement, const struct entry *entry)
{
    return entry->kind != ENTRY_FILE && entry->kind != ENTRY_LINK && !placement->by_links;
}

void placement_note(struct placement *placement, const char *path, const struct entry *entry)
{
    if (is_mounted(placement, entry) && S_ISDIR(entry->mode))
        strings_add_format(&placement->folders, "%s/", path);
    else
        strings_add_format(&placement->folders, "%.*s", (int)(path_name(path) - path), path);
}

int placement_add(const struct placement *placement, const char *path, const struct entry *entry)
{
    AUTO_CLOSE int dir = open_parent(placement, path, true);
    if (dir < 0)
        return -1;
    if (is_mounted(placement, entry))
        return S_ISDIR(entry->mode) ? add_folder(placement, dir, path) : add_mount_point(placement, dir, path);
    if (make_room(placement, dir, path, 0) < 0 || run_log_add(placement->log, PLACED_FILE, path) < 0)
        return -1;
    if (entry->kind == ENTRY_FILE)
        return add_file(dir, path_name(path), entry->source);
    return symlinkat(placement->by_links ? entry->path : entry->source, dir, path_name(path));
}

static void undo_change(const struct placement *placement, char kind, const char *path)
{
    const char *name = path_name(path);
    char aside[NAME_MAX + 1];
    struct stat status;
    AUTO_CLOSE int dir = open_parent(placement, path, false);
    if (dir < 0)
        return;
    if (kind == PLACED_FOLDER || kind == PLACED_FILE) {
        unlinkat(dir, name, kind == PLACED_FOLDER ? AT_REMOVEDIR : 0);
        return;
    }
    bool exists = fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (kind == PLACED_MOUNT_POINT && exists && S_ISREG(status.st_mode) && status.st_size == 0)
        unlinkat(dir, name, 0);
    else if (kind == PLACED_ASIDE && !exists)
        renameat(dir, aside_name(name, aside), dir, name);
}

/* What was set aside can come back only if its name is free. */
static bool has_set_aside(const struct run_log *log)
{
    for (size_t i = 0; i < log->changes.count; i++)
        if (log->changes.items[i][0] == PLACED_ASIDE)
            return true;
    return false;
}

static bool is_needed_folder(const struct placement *placement, const char *change)
{
    for (size_t i = 0; change[0] == PLACED_FOLDER && i < placement->folders.count; i++) {
        const char *rest = text_after(placement->folders.items[i], change + 1);
        if (rest && rest[0] == '/')
            return true;
    }
    return false;
}

int placement_undo(const struct placement *placement, const struct run_log *log)
{
    AUTO(strings_free) struct strings left = { 0 };
    bool undoes_all = has_set_aside(log);
    for (size_t i = 0; !undoes_all && i < log->changes.count; i++)
        if (is_needed_folder(placement, log->changes.items[i]) && !strings_contain(&left, log->changes.items[i]))
            strings_add(&left, log->changes.items[i]);
    for (size_t i = log->changes.count; i-- > 0;)
        if (!strings_contain(&left, log->changes.items[i]))
            undo_change(placement, log->changes.items[i][0], log->changes.items[i] + 1);
    return run_log_restart(placement->log, &left);
}
