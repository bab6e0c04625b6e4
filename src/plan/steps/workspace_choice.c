/* Which folder is the workspace, and where the command starts. */
#include "os/places.h"
#include "plan/planner.h"

#include <string.h>

#define EMPTY_WORKSPACE "/workspace"

static void find_host_home(struct survey *survey)
{
    char home[PATH_MAX];
    if (place_home(home, NULL) < 0)
        return;
    AUTO_RESOLUTION found;
    resolve(home, &found);
    if (strcmp(found.real, "/") != 0)
        memcpy(survey->host_home, found.real, strlen(found.real) + 1);
}

/* "/", the home directory and the folders above it hold too much to become a workspace unasked. */
static bool is_too_wide(const struct survey *survey, const char *folder)
{
    return strcmp(folder, "/") == 0 || path_within(survey->host_home, folder);
}

/* As git does, passes over a repository that another user left in a shared folder above. */
static bool is_work_tree(const struct survey *survey, const char *folder, uid_t owner)
{
    char marker[PATH_MAX];
    struct stat status;
    return path_join(marker, folder, ".git") && look_status(marker, &status) == 0 &&
           (status.st_uid == survey->plan->uid || status.st_uid == owner);
}

static void find_default(const struct survey *survey, const char *current, char out[PATH_MAX])
{
    struct stat status = { 0 };
    look_status(current, &status);
    memcpy(out, current, strlen(current) + 1);
    while (!is_too_wide(survey, out)) {
        if (is_work_tree(survey, out, status.st_uid))
            return;
        path_to_parent(out);
    }
    memcpy(out, current, strlen(current) + 1);
}

static void use_empty_workspace(struct survey *survey)
{
    struct plan *plan = survey->plan;
    AUTO_RESOLUTION home = { 0 };
    if (survey->policy->home)
        resolve(survey->policy->home, &home);
    char *path = survey->policy->home ? home.real : EMPTY_WORKSPACE;
    plan->workspace = strdup(path);
    plan->workspace_is_empty = true;
    view_add(&plan->view, (struct entry){ ENTRY_PRIVATE, ORIGIN_WORKSPACE, path, NULL, true, .mode = S_IFDIR | 0700 },
             NULL);
}

static int use_folder(struct survey *survey, const char *name, cordon_error *error)
{
    struct plan *plan = survey->plan;
    AUTO_RESOLUTION found;
    if (!resolve_in(survey->base, name, &found) || !S_ISDIR(found.status.st_mode))
        return fail(error, CORDON_ERROR_INVALID, "cannot use '%s' as the workspace: %s", name,
                    strerror(found.cause ? found.cause : ENOTDIR));
    const char *within = path_relative(found.real, survey->base);
    bool in_git = within && path_within(within, ".git");
    const char *planted = in_git ? survey_writable_link(survey, &found) : survey_planted_link(survey, &found);
    if (planted)
        return fail(
            error, CORDON_ERROR_REFUSED,
            "the workspace '%s' leads out of the files of '%s' through the link '%s', which a sandbox could have made; "
            "if you mean it, name '%s' itself",
            name, survey->base, planted, found.real);
    if (!config_allows_source(&plan->config, found.real))
        return fail(error, CORDON_ERROR_REFUSED, "the workspace '%s' is outside the deployment config's mount_roots",
                    found.real);
    plan->workspace = strdup(found.real);
    memcpy(survey->base, found.real, strlen(found.real) + 1);
    strings_free(&survey->writable);
    strings_add(&survey->writable, found.real);
    show_found(survey, &found, ORIGIN_WORKSPACE, true);
    return 0;
}

/* A shell that came in through a link goes on using that name, as in "$PWD/file". */
static void show_way_in(struct survey *survey, const char *current)
{
    struct plan *plan = survey->plan;
    const char *named = getenv("PWD");
    if (plan->workspace_is_empty || !named || named[0] != '/' || strcmp(named, current) == 0)
        return;
    AUTO_RESOLUTION found;
    if (!resolve(named, &found) || strcmp(found.real, current) != 0)
        return;
    show_links(survey, &found, ORIGIN_WORKSPACE);
    if (strcmp(plan->cwd, current) == 0)
        strings_add_format(&plan->env, "PWD=%s", named);
}

static int choose_cwd(struct survey *survey, const char *current, cordon_error *error)
{
    struct plan *plan = survey->plan;
    char stated[PATH_MAX];
    if (!survey->policy->cwd) {
        plan->cwd =
            strdup(!plan->workspace_is_empty && path_within(current, plan->workspace) ? current : plan->workspace);
    } else if (path_join(stated, plan->workspace, survey->policy->cwd)) {
        plan->cwd = strdup(stated);
    } else {
        return fail_errno(error, "use the working directory");
    }
    return plan->cwd ? 0 : fail_memory(error);
}

int survey_workspace(struct survey *survey, cordon_error *error)
{
    const cordon_policy *policy = survey->policy;
    char current[PATH_MAX];
    int status = 0;
    find_host_home(survey);
    if (!getcwd(current, sizeof(current))) {
        if (!policy->empty_workspace && !(policy->workspace && policy->workspace[0] == '/'))
            return fail_errno(error, "find the current directory");
        memcpy(current, "/", 2);
    }
    find_default(survey, current, survey->base);
    bool too_wide = is_too_wide(survey, survey->base);
    if (policy->workspace) {
        if (!too_wide)
            strings_add(&survey->writable, survey->base);
        status = use_folder(survey, policy->workspace, error);
    } else if (policy->empty_workspace || too_wide) {
        use_empty_workspace(survey);
        if (!too_wide)
            strings_add(&survey->writable, survey->base);
        if (!policy->empty_workspace)
            strings_add_format(&survey->plan->notices,
                               "'%s' is a workspace only when named with --workspace; the command gets an empty one",
                               survey->base);
    } else {
        status = use_folder(survey, survey->base, error);
    }
    if (status < 0)
        return status;
    status = survey->plan->workspace ? choose_cwd(survey, current, error) : fail_memory(error);
    if (status == 0)
        show_way_in(survey, current);
    return status;
}
