#include "plan/git/hidden_settings.h"

#include "plan/git/config_reader.h"
#include "plan/git/programs.h"
#include "plan/git/repository.h"
#include "plan/git/user_files.h"

#include <string.h>

struct repository {
    struct planner *planner;
    const char *work_tree;
    bool is_hidden;
};

/* What the guard reads for itself, it also finds in every other work tree. */
static void note_path(const struct repository *repository, const char *key, const char *text)
{
    char path[PATH_MAX];
    if (text[0] == '/' || text_after(text, "~/"))
        git_user_files_note_setting(repository->planner, NULL, key, text);
    else if (repository->is_hidden && text[0] && path_join(path, repository->work_tree, text))
        git_user_files_note_setting(repository->planner, NULL, key, path);
}

static void note_setting(void *context, const char *key, const char *value)
{
    struct repository *repository = context;
    AUTO(strings_free) struct strings programs = { 0 };
    if (strcmp(key, "include.path") == 0) {
        AUTO_RESOLUTION found;
        resolve(value, &found);
        /* Which file a setting comes from is not told, so all that follow count as hidden. */
        repository->is_hidden |= found.links.count || !planner_shows(repository->planner, found.real);
        if (repository->is_hidden)
            git_user_files_note_config(repository->planner, &found);
    } else if (strcmp(key, "core.hookspath") == 0) {
        note_path(repository, key, value);
    }
    git_programs_find(key, value, &programs);
    for (size_t i = 0; i < programs.count; i++)
        note_path(repository, "core.fsmonitor", programs.items[i]);
    repository->planner->plan->rules.failed |= programs.failed;
}

static void read_config(struct repository repository, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (path_join(path, folder, name))
        gitconfig_read_with_includes(path, repository.planner->host_home, note_setting, &repository);
}

/* Leaves `out` alone unless `name` is a pointer. */
static void follow_pointer(const char *folder, const char *name, const char *prefix, char out[PATH_MAX])
{
    char line[PATH_MAX];
    const char *text = git_repository_read_line(folder, name, line) ? text_after(line, prefix) : NULL;
    if (text)
        path_join(out, folder, text);
}

static void read_repository_above(struct planner *planner, const char *work_tree)
{
    char git_dir[PATH_MAX];
    char common[PATH_MAX];
    char path[PATH_MAX];
    struct stat status;
    const struct repository repository = { planner, work_tree, .is_hidden = true };
    if (!path_join(git_dir, work_tree, ".git") || host_lookup_status(git_dir, &status) < 0)
        return;
    if (S_ISREG(status.st_mode))
        follow_pointer(work_tree, ".git", "gitdir: ", git_dir);
    stpcpy(common, git_dir);
    follow_pointer(git_dir, "commondir", "", common);
    read_config(repository, common, "config");
    read_config(repository, git_dir, "config.worktree");
    /* For the hooks that are links into the workspace. */
    if (path_join(path, common, "hooks"))
        note_path(&repository, "core.hookspath", path);
}

int git_hidden_settings_guard(struct planner *planner, cordon_error *error)
{
    const struct plan *plan = planner->plan;
    const struct repository own = { planner, plan->workspace, .is_hidden = false };
    char folder[PATH_MAX];
    (void)error;
    if (plan->workspace_is_empty)
        return 0;
    if (planner->git_dir[0]) {
        read_config(own, planner->git_common_dir, "config");
        read_config(own, planner->git_dir, "config.worktree");
    }
    for (stpcpy(folder, plan->workspace); path_to_parent(folder);)
        read_repository_above(planner, folder);
    return 0;
}
