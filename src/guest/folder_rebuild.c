#include "guest/folder_rebuild.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/accounts.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/xattr.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 256, TEMPORARY_NAME_SIZE = 24 };

static int make_temporary_folder(int dir, char name[TEMPORARY_NAME_SIZE])
{
    char suffix[13];
    if (text_random(suffix, sizeof(suffix), NULL) < 0)
        return -1;
    text_print(name, TEMPORARY_NAME_SIZE, ".cordon-%s", suffix);
    return mkdirat(dir, name, S_IRWXU) < 0 ? -1 : open_folder(dir, name);
}

static bool keep_owner(int fresh, const struct stat *old)
{
    return !accounts_are_many() || fchown(fresh, old->st_uid, old->st_gid) == 0;
}

static int rebuild(int dir, const char *name, unsigned depth, folder_rebuild_check *check);

static int move_entry(int from, int to, const char *name, unsigned depth, folder_rebuild_check *check)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    /* A folder that gets another parent must itself be writable. */
    bool closed = S_ISDIR(status.st_mode) && !(status.st_mode & S_IWUSR) &&
                  fchmodat(from, name, (status.st_mode & ALLPERMS) | S_IWUSR, 0) == 0;
    int moved = renameat(from, name, to, name);
    if (moved < 0 && errno == EXDEV && S_ISDIR(status.st_mode) && rebuild(from, name, depth + 1, check) == 0)
        moved = renameat(from, name, to, name);
    return closed && fchmodat(moved < 0 ? from : to, name, status.st_mode & ALLPERMS, 0) < 0 ? -1 : moved;
}

static int move_entries(int from, int to, unsigned depth, folder_rebuild_check *check)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(from, ".");
    for (struct dirent *entry; listing && (entry = listing_next(listing));)
        if (move_entry(from, to, entry->d_name, depth, check) < 0)
            return -1;
    return listing ? 0 : -1;
}

static int rebuild(int dir, const char *name, unsigned depth, folder_rebuild_check *check)
{
    struct stat status;
    char temporary[TEMPORARY_NAME_SIZE];
    if (depth == MAX_DEPTH || (check && !check(dir, name)) || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        fchmodat(dir, name, (status.st_mode & ALLPERMS) | S_IRWXU, 0) < 0)
        return -1;
    AUTO_CLOSE int old = open_folder(dir, name);
    AUTO_CLOSE int fresh = old < 0 ? -1 : make_temporary_folder(dir, temporary);
    bool rebuilt = fresh >= 0 && keep_owner(fresh, &status) && xattrs_mirror(old, fresh) == 0 &&
                   move_entries(old, fresh, depth, check) == 0 && renameat(dir, temporary, dir, name) == 0;
    if (!rebuilt && fresh >= 0 && move_entries(fresh, old, depth, check) == 0)
        unlinkat(dir, temporary, AT_REMOVEDIR);
    const struct timespec times[2] = { status.st_atim, status.st_mtim };
    utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW);
    return fchmodat(dir, name, status.st_mode & ALLPERMS, 0) < 0 || !rebuilt ? -1 : 0;
}

/* A rename onto a folder that is not empty does nothing, and tells whether the overlay would have refused it first. */
int folder_rebuild_if_needed(int dir, const char *name, folder_rebuild_check *check)
{
    char temporary[TEMPORARY_NAME_SIZE];
    AUTO_CLOSE int target = make_temporary_folder(dir, temporary);
    if (target < 0)
        return -1;
    bool stuck = mkdirat(target, "filler", S_IRWXU) == 0 && renameat(dir, name, dir, temporary) < 0 && errno == EXDEV;
    remove_tree(dir, temporary);
    /* The trial has shown that the account may rename it. What lies within may be any account's. */
    return stuck ? accounts_with_rights_of_root() < 0 ? -1 : rebuild(dir, name, 0, check) : 0;
}
