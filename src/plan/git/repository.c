/* Git's folders: those outside the workspace that its repository needs, and the files in them that the host obeys.
 *
 * A ".git" file is just text in the workspace, which an earlier sandbox may have written. It is believed only when the
 * folder that it names, which no sandbox could write, points back. */
#include "plan/git/repository.h"

#include "plan/git/settings.h"
#include "plan/planner.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_INNER_REPOSITORIES = 128, MAX_MODULE_DEPTH = 8, SEPARATE_DIR_WINDOW_S = 5 };

struct core_settings {
    char work_tree[PATH_MAX];
    bool bare;
};

static void note_core(void *context, const char *key, const char *value)
{
    struct core_settings *core = context;
    if (strcmp(key, "core.worktree") == 0)
        text_print(core->work_tree, sizeof(core->work_tree), "%s", value);
    else if (strcmp(key, "core.bare") == 0)
        core->bare = strcmp(value, "false") != 0;
}

static bool read_pointer(const char *folder, const char *name, char out[PATH_MAX])
{
    char path[PATH_MAX];
    if (!path_join(path, folder, name) || look_line(path, out, PATH_MAX) < 0)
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
    struct statx born;
    if (!path_join(refs, git_dir, "refs") || statx(AT_FDCWD, refs, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &born) < 0 ||
        !(born.stx_mask & STATX_BTIME))
        return false;
    int64_t later_s = born.stx_btime.tv_sec - pointer->st_ctim.tv_sec;
    return later_s == 0 ? born.stx_btime.tv_nsec >= pointer->st_ctim.tv_nsec
                        : later_s > 0 && later_s <= SEPARATE_DIR_WINDOW_S;
}

/* Sets `common` if `git_dir` vouches for the workspace. */
static bool vouches(const struct survey *survey, const char *git_dir, const struct resolution *pointer,
                    char common[PATH_MAX])
{
    char text[PATH_MAX];
    struct core_settings core = { .bare = true };
    memcpy(common, git_dir, strlen(git_dir) + 1);
    if (read_pointer(git_dir, "gitdir", text))
        return leads_to(git_dir, text, pointer->real) && path_to_parent(common) &&
               strcmp(path_name(common), "worktrees") == 0 && path_to_parent(common) &&
               read_pointer(common, "HEAD", text);
    if (!path_join(text, git_dir, "config"))
        return false;
    gitconfig_read_file(text, note_core, &core);
    if (core.work_tree[0])
        return leads_to(git_dir, core.work_tree, survey->plan->workspace);
    return !core.bare && strcmp(path_name(git_dir), ".git") != 0 && was_made_with(git_dir, &pointer->status);
}

static void adopt(struct survey *survey, const char *git_dir, const char *common)
{
    memcpy(survey->git_dir, git_dir, strlen(git_dir) + 1);
    memcpy(survey->git_common_dir, common, strlen(common) + 1);
}

static int adopt_outside(struct survey *survey, const struct resolution *pointer, const struct resolution *git_dir,
                         cordon_error *error)
{
    char common[PATH_MAX];
    bool is_file = S_ISREG(pointer->status.st_mode) && pointer->links.count == 0;
    if (!is_file || survey_planted_link(survey, git_dir) || !vouches(survey, git_dir->real, pointer, common)) {
        if (!survey_shows(survey, git_dir->real))
            strings_add_format(&survey->plan->notices,
                               "the workspace's .git leads to '%s', which does not point back and stays hidden; if it "
                               "is this project's repository, add --write for it",
                               git_dir->real);
        adopt(survey, git_dir->real, git_dir->real);
        return 0;
    }
    if (!config_allows_source(&survey->plan->config, common))
        return fail(error, CORDON_ERROR_REFUSED,
                    "the workspace's repository '%s' is outside the deployment config's mount_roots", common);
    AUTO_RESOLUTION found;
    /* A read-only workspace keeps its repository read-only too. */
    if (resolve(common, &found))
        show_found(survey, &found, ORIGIN_GIT, survey_can_write(survey, survey->plan->workspace));
    show_links(survey, git_dir, ORIGIN_GIT);
    strings_add(&survey->writable, common);
    adopt(survey, git_dir->real, common);
    return 0;
}

int survey_repository(struct survey *survey, cordon_error *error)
{
    const char *workspace = survey->plan->workspace;
    char text[PATH_MAX];
    if (survey->plan->workspace_is_empty)
        return 0;
    AUTO_RESOLUTION pointer;
    if (!resolve_in(workspace, ".git", &pointer))
        return 0;
    const char *named = S_ISDIR(pointer.status.st_mode) ? ".git" : NULL;
    if (S_ISREG(pointer.status.st_mode) && pointer.links.count == 0 && read_pointer(workspace, ".git", text))
        named = text_after(text, "gitdir: ");
    if (!named)
        return 0;
    AUTO_RESOLUTION git_dir;
    if (!resolve_in(workspace, named, &git_dir) || !S_ISDIR(git_dir.status.st_mode))
        return 0;
    if (path_within(git_dir.real, workspace)) {
        adopt(survey, git_dir.real, git_dir.real);
        return 0;
    }
    int status = adopt_outside(survey, &pointer, &git_dir, error);
    return status == 0 && !(survey->plan->repository = strdup(survey->git_common_dir)) ? fail_memory(error) : status;
}

struct controls {
    struct survey *survey;
    size_t inner_count;
};

void protect_named_by_git(void *context, const char *key, const char *value)
{
    struct survey *survey = context;
    const char *in_home = text_after(value, "~/");
    if (!survey->git_dir[0] || !value[0] || (strcmp(key, "core.hookspath") != 0 && strcmp(key, "include.path") != 0))
        return;
    AUTO_RESOLUTION found;
    resolve_in(in_home ? survey->host_home : survey->plan->workspace, in_home ? in_home : value, &found);
    if (!path_within(survey->plan->workspace, found.real))
        cover_by_default(survey, in_home ? survey->host_home : survey->plan->workspace, in_home ? in_home : value,
                         false);
}

static void protect_redirections(struct survey *survey, const char *git_dir)
{
    cover_by_default(survey, git_dir, "commondir", true);
    cover_by_default(survey, git_dir, "config.worktree", true);
}

static void protect_repository(struct controls *controls, const char *git_dir, unsigned depth);

static void protect_worktree(struct controls *controls, const char *git_dir, unsigned depth)
{
    (void)depth;
    protect_redirections(controls->survey, git_dir);
    cover_by_default(controls->survey, git_dir, "gitdir", false);
}

static bool is_gits_own(const char *name)
{
    static const char *const names[] = { "objects", "refs",      "reftable", "logs", "hooks", "info", "branches",
                                         "modules", "worktrees", "rr-cache", "lfs",  "annex", "svn" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* A NULL `name` stands for the repository `parent` itself, less git's own folders. */
static void for_each_folder(struct controls *controls, const char *parent, const char *name, unsigned depth,
                            void (*visit)(struct controls *, const char *, unsigned))
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    AUTO_CLOSEDIR DIR *listing = path_join(folder, parent, name ? name : "") ? look_listing(folder) : NULL;
    for (struct dirent *entry; listing && (entry = look_next(listing, folder));) {
        if (entry->d_type == DT_REG || (!name && is_gits_own(entry->d_name)))
            continue;
        if (++controls->inner_count > MAX_INNER_REPOSITORIES || depth > MAX_MODULE_DEPTH) {
            /* An earlier sandbox may have made junk folders, so that the real ones are never reached. */
            if (!path_within(controls->survey->git_dir, folder))
                cover_by_default(controls->survey, folder, ".", false);
            return;
        }
        if (path_join(path, folder, entry->d_name))
            visit(controls, path, depth + 1);
    }
}

/* A submodule's name may have slashes, so its repository can lie some folders down. An earlier sandbox may have
 * removed its HEAD, though not its config, or have made a folder on the way look like a repository. */
static void protect_module(struct controls *controls, const char *folder, unsigned depth)
{
    char text[PATH_MAX];
    struct core_settings core = { 0 };
    bool is_repository = read_pointer(folder, "config", text) || read_pointer(folder, "HEAD", text);
    if (is_repository)
        protect_repository(controls, folder, depth);
    for_each_folder(controls, folder, is_repository ? NULL : "", depth, protect_module);
    if (is_repository && path_join(text, folder, "config"))
        gitconfig_read_file(text, note_core, &core);
    if (core.work_tree[0] && path_join(text, folder, core.work_tree))
        cover_by_default(controls->survey, text, ".git", false);
}

static void protect_repository(struct controls *controls, const char *git_dir, unsigned depth)
{
    cover_by_default(controls->survey, git_dir, "hooks", true);
    cover_by_default(controls->survey, git_dir, "config", true);
    protect_redirections(controls->survey, git_dir);
    for_each_folder(controls, git_dir, "worktrees", depth, protect_worktree);
    for_each_folder(controls, git_dir, "modules", depth, protect_module);
}

int survey_git_controls(struct survey *survey, cordon_error *error)
{
    struct plan *plan = survey->plan;
    struct controls controls = { .survey = survey };
    char path[PATH_MAX];
    struct stat status;
    survey_git_settings(survey);
    if (plan->workspace_is_empty)
        return 0;
    if (!path_join(path, plan->workspace, ".git"))
        return fail_errno(error, "use the workspace");
    if (look_status(path, &status) == 0 && S_ISREG(status.st_mode)) {
        cover_by_default(survey, plan->workspace, ".git", false);
    } else {
        /* By this way, so that a link on it is covered, and so that a repository made inside is reported. */
        cover_by_default(survey, path, "hooks", survey->git_dir[0]);
        cover_by_default(survey, path, "config", survey->git_dir[0]);
    }
    if (!survey->git_dir[0])
        return 0;
    /* Once .git is broken, git takes a folder that has this for a bare repository, and obeys the config beside it. */
    if (path_join(path, plan->workspace, "HEAD") && look_status(path, &status) < 0)
        cover_by_default(survey, plan->workspace, "HEAD", false);
    if (strcmp(survey->git_dir, survey->git_common_dir) != 0)
        protect_worktree(&controls, survey->git_dir, 0);
    protect_repository(&controls, survey->git_common_dir, 0);
    if (path_join(path, survey->git_common_dir, "config"))
        gitconfig_read(path, survey->host_home, protect_named_by_git, survey);
    if (controls.inner_count > MAX_INNER_REPOSITORIES)
        strings_add_format(&plan->notices,
                           "the repository has over %d worktrees and submodules, so the folders that hold the rest are "
                           "read-only; --stage or --unprotect lifts that",
                           MAX_INNER_REPOSITORIES);
    return 0;
}
