/* Which folder is the workspace, and where the command starts. */
#include "os/places.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

#include <string.h>

#define EMPTY_WORKSPACE "/workspace"

static void find_host_home(struct planner *planner)
{
    char home[PATH_MAX];
    if (place_home(home, NULL) < 0)
        return;
    AUTO_RESOLUTION found;
    resolve(home, &found);
    if (strcmp(found.real, "/") != 0)
        memcpy(planner->host_home, found.real, strlen(found.real) + 1);
}

/* "/", the home directory and the folders above it hold too much to become a workspace unasked. */
static bool is_too_wide(const struct planner *planner, const char *folder)
{
    return strcmp(folder, "/") == 0 || path_within(planner->host_home, folder);
}

/* As git does, passes over a repository that another user left in a shared folder above. */
static bool is_work_tree(const struct planner *planner, const char *folder, uid_t owner)
{
    char marker[PATH_MAX];
    struct stat status;
    return path_join(marker, folder, ".git") && host_lookup_status(marker, &status) == 0 &&
           (status.st_uid == planner->plan->uid || status.st_uid == owner);
}

static void find_default(const struct planner *planner, const char *current, char out[PATH_MAX])
{
    struct stat status = { 0 };
    host_lookup_status(current, &status);
    memcpy(out, current, strlen(current) + 1);
    while (!is_too_wide(planner, out)) {
        if (is_work_tree(planner, out, status.st_uid))
            return;
        path_to_parent(out);
    }
    memcpy(out, current, strlen(current) + 1);
}

static void use_empty_workspace(struct planner *planner)
{
    struct plan *plan = planner->plan;
    AUTO_RESOLUTION home = { 0 };
    if (planner->policy->home)
        resolve(planner->policy->home, &home);
    char *path = planner->policy->home ? home.real : EMPTY_WORKSPACE;
    plan->workspace = strdup(path);
    plan->workspace_is_empty = true;
    view_add(&plan->view, (struct entry){ ENTRY_PRIVATE, ORIGIN_WORKSPACE, path, NULL, true, .mode = S_IFDIR | 0700 },
             NULL);
}

static int use_folder(struct planner *planner, const char *name, cordon_error *error)
{
    struct plan *plan = planner->plan;
    AUTO_RESOLUTION found;
    if (!resolve_in(planner->base, name, &found) || !S_ISDIR(found.status.st_mode))
        return fail(error, CORDON_ERROR_INVALID, "cannot use '%s' as the workspace: %s", name,
                    strerror(found.cause ? found.cause : ENOTDIR));
    const char *within = path_relative(found.real, planner->base);
    bool in_git = within && path_within(within, ".git");
    const char *planted = in_git ? planner_writable_link(planner, &found) : planner_planted_link(planner, &found);
    if (planted)
        return fail(
            error, CORDON_ERROR_REFUSED,
            "the workspace '%s' leads out of the files of '%s' through the link '%s', which a sandbox could have made; "
            "if you mean it, name '%s' itself",
            name, planner->base, planted, found.real);
    if (!config_allows_source(&plan->config, found.real))
        return fail(error, CORDON_ERROR_REFUSED, "the workspace '%s' is outside the deployment config's mount_roots",
                    found.real);
    plan->workspace = strdup(found.real);
    memcpy(planner->base, found.real, strlen(found.real) + 1);
    strings_free(&planner->writable);
    strings_add(&planner->writable, found.real);
    show_found(planner, &found, ORIGIN_WORKSPACE, true);
    return 0;
}

/* A shell that came in through a link goes on using that name, as in "$PWD/file". */
static void show_way_in(struct planner *planner, const char *current)
{
    struct plan *plan = planner->plan;
    const char *named = getenv("PWD");
    if (plan->workspace_is_empty || !named || named[0] != '/' || strcmp(named, current) == 0)
        return;
    AUTO_RESOLUTION found;
    if (!resolve(named, &found) || strcmp(found.real, current) != 0)
        return;
    show_links(planner, &found, ORIGIN_WORKSPACE);
    if (strcmp(plan->cwd, current) == 0)
        strings_add_format(&plan->env, "PWD=%s", named);
}

static int choose_cwd(struct planner *planner, const char *current, cordon_error *error)
{
    struct plan *plan = planner->plan;
    char stated[PATH_MAX];
    if (!planner->policy->cwd) {
        plan->cwd =
            strdup(!plan->workspace_is_empty && path_within(current, plan->workspace) ? current : plan->workspace);
    } else if (path_join(stated, plan->workspace, planner->policy->cwd)) {
        plan->cwd = strdup(stated);
    } else {
        return fail_errno(error, "use the working directory");
    }
    return plan->cwd ? 0 : fail_memory(error);
}

int step_workspace_choice(struct planner *planner, cordon_error *error)
{
    const cordon_policy *policy = planner->policy;
    char current[PATH_MAX];
    int status = 0;
    find_host_home(planner);
    if (!getcwd(current, sizeof(current))) {
        if (!policy->empty_workspace && !(policy->workspace && policy->workspace[0] == '/'))
            return fail_errno(error, "find the current directory");
        memcpy(current, "/", 2);
    }
    find_default(planner, current, planner->base);
    bool too_wide = is_too_wide(planner, planner->base);
    if (policy->workspace) {
        if (!too_wide)
            strings_add(&planner->writable, planner->base);
        status = use_folder(planner, policy->workspace, error);
    } else if (policy->empty_workspace || too_wide) {
        use_empty_workspace(planner);
        if (!too_wide)
            strings_add(&planner->writable, planner->base);
        if (!policy->empty_workspace)
            strings_add_format(&planner->plan->notices,
                               "'%s' is a workspace only when named with --workspace; the command gets an empty one",
                               planner->base);
    } else {
        status = use_folder(planner, planner->base, error);
    }
    if (status < 0)
        return status;
    status = planner->plan->workspace ? choose_cwd(planner, current, error) : fail_memory(error);
    if (status == 0)
        show_way_in(planner, current);
    return status;
}
