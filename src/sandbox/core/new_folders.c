#include "sandbox/core/new_folders.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"

#include <fcntl.h>
#include <string.h>

/* Root at work in another user's tree acts as that user. */
static int take_owner_of_parent(const struct location *at)
{
    struct stat parent;
    if (geteuid() != 0)
        return 0;
    if (fstat(at->dir, &parent) < 0)
        return -1;
    return parent.st_uid ? fchownat(at->dir, at->name, parent.st_uid, parent.st_gid, AT_SYMLINK_NOFOLLOW) : 0;
}

/* The plan found no link on the way, so one that is there now is not followed. */
static int locate_without_links(const char *path, struct location *at)
{
    AUTO_CLOSE int root = open_folder(AT_FDCWD, "/");
    return root < 0 ? -1 : locate(root, path + 1, LOCATE_BENEATH, at);
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each missing name of the path */
static int make_folder(struct plan *plan, char *path)
{
    AUTO_LOCATION at = NO_LOCATION;
    if (locate_without_links(path, &at) < 0) {
        char *slash = strrchr(path, '/');
        if (errno != ENOENT || slash == path)
            return -1;
        *slash = '\0';
        int made = make_folder(plan, path);
        *slash = '/';
        if (made < 0 || locate_without_links(path, &at) < 0)
            return -1;
    }
    if (mkdirat(at.dir, at.name, ACCESSPERMS) < 0)
        return errno == EEXIST ? 0 : -1;
    strings_add(&plan->folders_made, path);
    return take_owner_of_parent(&at);
}

int new_folders_make(struct keeper *keeper, cordon_error *error)
{
    struct plan *plan = keeper->plan;
    AUTO(strings_free) struct strings missing = plan->missing_grants;
    plan->missing_grants = (struct strings){ 0 };
    for (size_t i = 0; i < missing.count; i++) {
        if (make_folder(plan, missing.items[i]) < 0)
            return fail_errno(error, "make the folder '%s' for --write", missing.items[i]);
        strings_add_format(&plan->notices, "made the folder '%s' for --write", missing.items[i]);
    }
    return missing.count ? plan_remake_view(plan, error) : 0;
}

void new_folders_remove(const struct plan *plan)
{
    for (size_t i = plan->folders_made.count; i-- > 0;) {
        AUTO_LOCATION at = NO_LOCATION;
        if (locate_without_links(plan->folders_made.items[i], &at) == 0)
            unlinkat(at.dir, at.name, AT_REMOVEDIR);
    }
}
