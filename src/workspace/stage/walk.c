#include "workspace/stage/walk.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "protocol/file_api.h"

#include <fcntl.h>
#include <string.h>

enum { STAGE_MAX_PATH_BYTES = PATH_MAX - 96 }; /* leaves room for a commit's own names */

bool walk_is_too_deep(const char *path)
{
    unsigned depth = 1;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    return depth >= STAGE_MAX_DEPTH || strlen(path) + 1 + NAME_MAX > STAGE_MAX_PATH_BYTES;
}

struct change walk_change(struct walk *walk)
{
    return (struct change){ .path = walk->path, .root = walk->root };
}

/* Where this fails, so does the read that needed it, with a better message. */
static bool unlock(int dir, const char *name, mode_t mode)
{
    mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    return (S_ISDIR(mode) || S_ISREG(mode)) && (mode & needed) != needed && geteuid() != 0 &&
           fchmodat(dir, name, (mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW) == 0;
}

static int visit(struct walk *walk, int dir, const char *name, void *context)
{
    struct file_state state;
    size_t length = strlen(walk->path);
    text_print(walk->path + length, sizeof(walk->path) - length, "%s%s", length ? "/" : "", name);
    walk->depth++;
    int status = file_state_at(dir, name, &state) < 0 ? files_fail(walk->error, "look at", walk->path) : 0;
    if (walk->may_unlock)
        unlock(dir, name, state.mode);
    if (state.mode)
        status = walk->visit(walk, dir, name, &state, context);
    walk->depth--;
    walk->path[length] = '\0';
    return status;
}

int walk_folder(struct walk *walk, int dir, const char *name, void *context)
{
    struct file_state top;
    if (walk->depth == 0 && walk->may_unlock && file_state_at(dir, name, &top) == 0)
        unlock(dir, name, top.mode);
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, name);
    if (!listing)
        return errno == ENOENT ? 0 : files_fail(walk->error, "list", walk->path[0] ? walk->path : ".");
    for (;;) {
        errno = 0;
        struct dirent *entry = listing_next(listing);
        if (!entry)
            return errno ? files_fail(walk->error, "list", walk->path) : 0;
        int status = visit(walk, dirfd(listing), entry->d_name, context);
        if (status < 0)
            return status;
    }
}
