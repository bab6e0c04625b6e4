#include "os/sweep.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { FOLDERS_BETWEEN_QUESTIONS = 64 };

static bool is_empty(int folder)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(folder, ".");
    return !listing || !listing_next(listing);
}

/* The lock comes last, since trying it could make the owner of a new folder fail to get it. */
static bool is_abandoned(int folder, const struct sweep *sweep)
{
    struct stat status;
    if (sweep->own_only && (fstat(folder, &status) < 0 || status.st_uid != geteuid()))
        return false;
    if (sweep->marker && fstatat(folder, sweep->marker, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    return !(sweep->spares_empty && is_empty(folder)) && flock(folder, LOCK_SH | LOCK_NB) == 0;
}

static void visit(int parent, const char *name, const struct sweep *sweep)
{
    AUTO_CLOSE int folder = open_folder(parent, name);
    if (folder < 0 || !is_abandoned(folder, sweep))
        return;
    if (sweep->abandoned)
        sweep->abandoned(sweep->context, parent, name, folder);
    else
        remove_tree(parent, name);
}

void sweep_folders(int dir, const char *path, const struct sweep *sweep)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, path);
    unsigned seen = 0;
    for (const struct dirent *entry; listing && (entry = listing_next(listing));) {
        if (!sweep->matches(sweep->context, entry->d_name))
            continue;
        visit(dirfd(listing), entry->d_name, sweep);
        if (++seen % FOLDERS_BETWEEN_QUESTIONS == 0 && sweep->should_stop && sweep->should_stop())
            return;
    }
}
