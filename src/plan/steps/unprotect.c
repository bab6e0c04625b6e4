/* Which of the host's paths an --unprotect means. */
#include "plan/steps/steps.h"

#include <string.h>

/* People type ".git/config" wherever git works: in a subfolder too, and where ".git" is a file or a link. Returns what
 * follows ".git" in such a path, or NULL. */
static const char *name_in_repository(const struct planner *planner, const char *path)
{
    char folder[PATH_MAX];
    char current[PATH_MAX];
    if (!planner->git_dir[0] || !text_print(folder, sizeof(folder), "%s", path))
        return NULL;
    while (strcmp(path_name(folder), ".git") != 0)
        if (!path_to_parent(folder))
            return NULL;
    const char *name = path_relative(path, folder);
    path_to_parent(folder);
    /* Not in any other folder, where it is a repository that is yet to be cloned. */
    bool from_here = getcwd(current, sizeof(current)) && strcmp(folder, current) == 0 &&
                     path_within(current, planner->plan->workspace) && access(".git", F_OK) < 0;
    return from_here || strcmp(folder, planner->plan->workspace) == 0 ? name : NULL;
}

static void add_within(struct strings *paths, const char *folder, const char *name)
{
    strings_add_format(paths, "%s%s%s", folder, name[0] ? "/" : "", name);
}

/* A link that a sandbox could have made stands only for itself, and so for a protected path that leads through it. */
static int add_stated(struct planner *planner, char path[PATH_MAX], cordon_error *error)
{
    AUTO_RESOLUTION found;
    resolve(path, &found);
    const char *link = planner_writable_link(planner, &found);
    strings_add(&planner->plan->unprotected, link ? link : found.real);
    path_to_parent(path);
    AUTO_RESOLUTION folder;
    resolve(path, &folder);
    if (planner_writable_link(planner, &folder))
        return fail(error, CORDON_ERROR_REFUSED,
                    "unprotect: the path leads through the link '%s', which a sandbox could have made; if you mean it, "
                    "name '%s' itself",
                    link, found.real);
    return 0;
}

int step_unprotect(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    int status = 0;
    for (size_t i = 0; status == 0 && i < planner->policy->unprotect.count; i++) {
        char path[PATH_MAX];
        if (!path_join(path, planner->base, planner->policy->unprotect.items[i]))
            return fail_errno(error, "use a path to unprotect");
        path_clean(path);
        const char *name = name_in_repository(planner, path);
        if (!name) {
            status = add_stated(planner, path, error);
            continue;
        }
        add_within(&plan->unprotected, planner->git_common_dir, name);
        add_within(&plan->unprotected, planner->git_dir, name);
        if (!name[0])
            add_within(&plan->unprotected, plan->workspace, ".git");
    }
    return status;
}
