#include "workspace/guard/active_hooks.h"

#include "base/path.h"
#include "base/scope.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/git_names.h"
#include "workspace/guard/pointers.h"

#include <string.h>

enum { MAX_ENTRIES = 4096 };

static bool is_active(const char *path)
{
    char name[PATH_MAX];
    struct stat status;
    fold_path(path_name(path), name);
    return git_names_is_hook(name) && stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

static int stop_if_active(void *context, const char *path, mode_t type)
{
    (void)context, (void)type;
    return is_active(path) ? -1 : 0;
}

static bool is_same(const char *path, const char *other)
{
    const char *rest = fold_relative(path, other);
    return rest && !*rest;
}

static bool workspace_needs(struct guard *guard, const char *workspace, const char *path)
{
    char common[PATH_MAX];
    char hooks[PATH_MAX];
    char pointer[PATH_MAX];
    size_t budget = MAX_ENTRIES;
    AUTO_WAY(way);
    if (!pointers_find_common(guard, workspace, common) || !path_join(hooks, common, "hooks") ||
        !path_join(pointer, workspace, ".git"))
        return false;
    const char *name = fold_relative(path, hooks);
    if (name && *name)
        return !strchr(name, '/') && is_active(path);
    if (name && S_ISLNK(lookahead_type(guard, hooks, "")))
        return true;
    return (fold_relative(hooks, path) || is_same(path, pointer)) && !path_within(workspace, path) &&
           lookahead_resolve(guard, common, "hooks", &way) == 0 &&
           lookahead_list(guard, way.path, &budget, stop_if_active, NULL) < 0;
}

bool active_hooks_need(struct guard *guard, const char *path, const struct guard_match *match)
{
    const struct guard_setup *setup = guard->setup;
    if (match->reason != git_names_hook_reason && (!match->is_consulted || match->kind == GUARD_GIT_CONFIG))
        return false;
    for (size_t i = 0; i < setup->area_count; i++)
        if (setup->areas[i].kind == AREA_WORKSPACE && workspace_needs(guard, setup->areas[i].path, path))
            return true;
    return false;
}
