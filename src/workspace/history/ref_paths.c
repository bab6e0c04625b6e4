#include "workspace/history/ref_paths.h"

#include "base/scope.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

/* What follows the first name in `path` if that is `name`; or NULL. Some file systems ignore letter case. */
static const char *after_name(const char *path, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(path, name, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

/* All that refs.c reads in a git folder, and the folders on the way. */
static bool holds_refs(const char *path)
{
    static const char *const files[] = {
        "HEAD", "ORIG_HEAD", "MERGE_HEAD", "packed-refs", "logs", "logs/refs", "logs/refs/stash",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcasecmp(path, files[i]) == 0)
            return true;
    const char *work_tree = after_name(path, "worktrees");
    if (work_tree)
        return !strchr(work_tree, '/') || holds_refs(strchr(work_tree, '/') + 1);
    return after_name(path, "refs") || after_name(path, "reftable");
}

size_t ref_paths_next_folder(const char *path, size_t shortest)
{
    size_t length = strlen(path);
    if (shortest > length)
        return 0;
    for (const char *slash = strchr(path + shortest, '/'); slash; slash = strchr(slash + 1, '/'))
        if (slash > path && holds_refs(slash + 1))
            return (size_t)(slash - path);
    const char *name = strrchr(path, '/');
    return name && strcasecmp(name, "/.git") == 0 ? length : 0;
}
