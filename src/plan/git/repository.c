#include "plan/git/repository.h"

#include "os/filesystem.h"
#include "plan/git/config_reader.h"
#include "plan/show.h"

#include <fcntl.h>
#include <string.h>

enum { SEPARATE_DIR_WINDOW_S = 5 };

static void note_core(void *context, const char *key, const char *value)
{
    struct git_core_settings *core = context;
    if (strcmp(key, "core.worktree") == 0)
        text_print(core->work_tree, sizeof(core->work_tree), "%s", value);
    else if (strcmp(key, "core.bare") == 0)
        core->bare = strcmp(value, "false") != 0;
}

bool git_repository_read_core(const char *git_dir, struct git_core_settings *core)
{
    char path[PATH_MAX];
    if (!path_join(path, git_dir, "config"))
        return false;
    gitconfig_read_file(path, note_core, core);
    return true;
}

bool git_repository_read_line(const char *folder, const char *name, char out[PATH_MAX])
{
    char path[PATH_MAX];
    if (!path_join(path, folder, name) || host_lookup_line(path, out, PATH_MAX) < 0)
        return false;
    out[strcspn(out, "\r\n")] = '\0';
    return true;
}

static bool leads_to(const char *folder, const char *name, const char *real)
{
    AUTO_RESOLUTION found;
    return resolve_in(folder, name, &found) && strcmp(found.real, real) == 0;
}

/* --separate-git-dir leaves no pointer back, but writes ".git" just before it fills the folder. A change time cannot be
 * set, so a file planted after the repository was made fails this. */
static bool was_made_with(const char *git_dir, const struct stat *pointer)
{
    char refs[PATH_MAX];
    struct file_birth birth;
    if (!path_join(refs, git_dir, "refs") || filesystem_birth(AT_FDCWD, refs, &birth) < 0 || !birth.has_time)
        return false;
    int64_t later_s = birth.time.tv_sec - pointer->st_ctim.tv_sec;
    return later_s == 0 ? birth.time.tv_nsec >= pointer->st_ctim.tv_nsec
                        : later_s > 0 && later_s <= SEPARATE_DIR_WINDOW_S;
}

/* Sets `common` if `git_dir` points back to the workspace. */
static bool points_back(const struct planner *planner, const char *git_dir, const struct resolution *pointer,
                        char common[PATH_MAX])
{
    char text[PATH_MAX];
    struct git_core_settings core = { .bare = true };
    memcpy(common, git_dir, strlen(git_dir) + 1);
    if (git_repository_read_line(git_dir, "gitdir", text))
        return leads_to(git_dir, text, pointer->real) && path_to_parent(common) &&
               strcmp(path_name(common), "worktrees") == 0 && path_to_parent(common) &&
               git_repository_read_line(common, "HEAD", text);
    if (!git_repository_read_core(git_dir, &core))
        return false;
    if (core.work_tree[0])
        return leads_to(git_dir, core.work_tree, planner->plan->workspace);
    return !core.bare && strcmp(path_name(git_dir), ".git") != 0 && was_made_with(git_dir, &pointer->status);
}

static void set_repository(struct planner *planner, const char *git_dir, const char *common)
{
    memcpy(planner->git_dir, git_dir, strlen(git_dir) + 1);
    memcpy(planner->git_common_dir, common, strlen(common) + 1);
}

static int use_outside_repository(struct planner *planner, const struct resolution *pointer,
                                  const struct resolution *git_dir, cordon_error *error)
{
    char common[PATH_MAX];
    bool is_file = S_ISREG(pointer->status.st_mode) && pointer->links.count == 0;
    if (!is_file || planner_planted_link(planner, git_dir) || !points_back(planner, git_dir->real, pointer, common)) {
        if (!planner_shows(planner, git_dir->real))
            strings_add_format(&planner->plan->notices,
                               "the workspace's .git leads to '%s', which does not point back and stays hidden; if it "
                               "is this project's repository, add --write for it",
                               git_dir->real);
        set_repository(planner, git_dir->real, git_dir->real);
        return 0;
    }
    if (!config_allows_source(&planner->plan->config, common))
        return fail(error, CORDON_ERROR_REFUSED,
                    "the workspace's repository '%s' is outside the deployment config's mount_roots", common);
    AUTO_RESOLUTION found;
    /* A read-only workspace keeps its repository read-only too. */
    if (resolve(common, &found))
        show_found(planner, &found, ORIGIN_GIT, planner_can_write(planner, planner->plan->workspace));
    show_links(planner, git_dir, ORIGIN_GIT);
    strings_add(&planner->writable, common);
    set_repository(planner, git_dir->real, common);
    return 0;
}

int git_repository_find(struct planner *planner, cordon_error *error)
{
    const char *workspace = planner->plan->workspace;
    char text[PATH_MAX];
    if (planner->plan->workspace_is_empty)
        return 0;
    AUTO_RESOLUTION pointer;
    if (!resolve_in(workspace, ".git", &pointer))
        return 0;
    const char *named = S_ISDIR(pointer.status.st_mode) ? ".git" : NULL;
    if (S_ISREG(pointer.status.st_mode) && pointer.links.count == 0 &&
        git_repository_read_line(workspace, ".git", text))
        named = text_after(text, "gitdir: ");
    if (!named)
        return 0;
    AUTO_RESOLUTION git_dir;
    if (!resolve_in(workspace, named, &git_dir) || !S_ISDIR(git_dir.status.st_mode))
        return 0;
    if (path_within(git_dir.real, workspace)) {
        set_repository(planner, git_dir.real, git_dir.real);
        return 0;
    }
    int status = use_outside_repository(planner, &pointer, &git_dir, error);
    return status == 0 && !(planner->plan->repository = strdup(planner->git_common_dir)) ? fail_memory(error) : status;
}
