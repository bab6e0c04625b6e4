#include "plan/git/protection.h"

#include "plan/cover.h"
#include "plan/git/config_reader.h"
#include "plan/git/repository.h"

#include <string.h>

enum { MAX_INNER_REPOSITORIES = 128, MAX_MODULE_DEPTH = 8 };

struct walk {
    struct planner *planner;
    size_t inner_count;
};

struct settings {
    struct planner *planner;
    const char *work_tree; /* where a relative hooks folder starts */
};

static void protect_named(void *context, const char *key, const char *value)
{
    const struct settings *settings = context;
    struct planner *planner = settings->planner;
    const char *in_home = text_after(value, "~/");
    const char *folder = in_home ? planner->host_home : settings->work_tree;
    if (!value[0] || (strcmp(key, "core.hookspath") != 0 && strcmp(key, "include.path") != 0))
        return;
    AUTO_RESOLUTION found;
    resolve_in(folder, in_home ? in_home : value, &found);
    if (!path_within(planner->plan->workspace, found.real) && !path_within(settings->work_tree, found.real))
        cover_by_default(planner, folder, in_home ? in_home : value, false);
}

void git_protection_note_setting(void *context, const char *key, const char *value)
{
    struct planner *planner = context;
    if (planner->git_dir[0])
        protect_named(&(struct settings){ planner, planner->plan->workspace }, key, value);
}

/* The hooks folders and the included files that one config names, on whatever condition. */
static void protect_named_by(struct planner *planner, const char *git_dir, const char *config, const char *work_tree)
{
    char path[PATH_MAX];
    if (path_join(path, git_dir, config))
        gitconfig_read_with_includes(path, planner->host_home, protect_named, &(struct settings){ planner, work_tree });
}

static void protect_redirections(struct planner *planner, const char *git_dir)
{
    cover_by_default(planner, git_dir, "commondir", true);
    cover_by_default(planner, git_dir, "config.worktree", true);
}

static void protect_repository(struct walk *walk, const char *git_dir, unsigned depth);

static void protect_worktree(struct walk *walk, const char *git_dir, unsigned depth)
{
    char pointer[PATH_MAX];
    char work_tree[PATH_MAX];
    (void)depth;
    protect_redirections(walk->planner, git_dir);
    cover_by_default(walk->planner, git_dir, "gitdir", false);
    if (!git_repository_read_line(git_dir, "gitdir", pointer) || !path_join(work_tree, git_dir, pointer))
        return;
    path_clean(work_tree);
    path_to_parent(work_tree);
    protect_named_by(walk->planner, git_dir, "config.worktree", work_tree);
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
static void for_each_folder(struct walk *walk, const char *parent, const char *name, unsigned depth,
                            void (*visit)(struct walk *, const char *, unsigned))
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    AUTO_CLOSEDIR DIR *listing = path_join(folder, parent, name ? name : "") ? host_lookup_listing(folder) : NULL;
    for (struct dirent *entry; listing && (entry = host_lookup_next(listing, folder));) {
        if (entry->d_type == DT_REG || (!name && is_gits_own(entry->d_name)))
            continue;
        if (++walk->inner_count > MAX_INNER_REPOSITORIES || depth > MAX_MODULE_DEPTH) {
            /* An earlier sandbox may have made junk folders, so that the real ones are never reached. */
            if (!path_within(walk->planner->git_dir, folder))
                cover_by_default(walk->planner, folder, ".", false);
            return;
        }
        if (path_join(path, folder, entry->d_name))
            visit(walk, path, depth + 1);
    }
}

/* A submodule's name may have slashes, so its repository can lie some folders down. An earlier sandbox may have
 * removed its HEAD, though not its config, or have made a folder on the way look like a repository. */
static void protect_module(struct walk *walk, const char *folder, unsigned depth)
{
    char text[PATH_MAX];
    struct git_core_settings core = { 0 };
    bool is_repository =
        git_repository_read_line(folder, "config", text) || git_repository_read_line(folder, "HEAD", text);
    if (is_repository)
        protect_repository(walk, folder, depth);
    for_each_folder(walk, folder, is_repository ? NULL : "", depth, protect_module);
    if (is_repository)
        git_repository_read_core(folder, &core);
    if (!core.work_tree[0] || !path_join(text, folder, core.work_tree))
        return;
    cover_by_default(walk->planner, text, ".git", false);
    path_clean(text);
    protect_named_by(walk->planner, folder, "config", text);
    protect_named_by(walk->planner, folder, "config.worktree", text);
}

static void protect_repository(struct walk *walk, const char *git_dir, unsigned depth)
{
    cover_by_default(walk->planner, git_dir, "hooks", true);
    cover_by_default(walk->planner, git_dir, "config", true);
    protect_redirections(walk->planner, git_dir);
    for_each_folder(walk, git_dir, "worktrees", depth, protect_worktree);
    for_each_folder(walk, git_dir, "modules", depth, protect_module);
}

/* Those of the user's own config files that lie in a writable folder, as in a repository of dotfiles. */
static void protect_users_configs(struct planner *planner)
{
    const struct guard_setup *rules = &planner->plan->rules;
    for (size_t i = 0; i < rules->rule_count; i++) {
        const char *inside = rules->rules[i].base;
        const struct entry *holder =
            rules->rules[i].kind == RULE_GIT_CONFIG ? view_find(&planner->plan->view, inside) : NULL;
        char path[PATH_MAX];
        if (holder && holder->writable && entry_source_of(holder, inside, path))
            cover_by_default(planner, "/", path, false);
    }
}

int git_protection_apply(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    struct walk walk = { .planner = planner };
    char path[PATH_MAX];
    struct stat status;
    protect_users_configs(planner);
    if (plan->workspace_is_empty)
        return 0;
    if (!path_join(path, plan->workspace, ".git"))
        return fail_errno(error, "use the workspace");
    if (host_lookup_status(path, &status) == 0 && S_ISREG(status.st_mode)) {
        cover_by_default(planner, plan->workspace, ".git", false);
    } else {
        /* By this way, so that a link on it is covered, and so that a repository made inside is reported. */
        cover_by_default(planner, path, "hooks", planner->git_dir[0]);
        cover_by_default(planner, path, "config", planner->git_dir[0]);
    }
    if (!planner->git_dir[0])
        return 0;
    /* Once .git is broken, git takes a folder that has this for a bare repository, and uses the config beside it. */
    if (path_join(path, plan->workspace, "HEAD") && host_lookup_status(path, &status) < 0)
        cover_by_default(planner, plan->workspace, "HEAD", false);
    if (strcmp(planner->git_dir, planner->git_common_dir) != 0)
        protect_worktree(&walk, planner->git_dir, 0);
    protect_repository(&walk, planner->git_common_dir, 0);
    protect_named_by(planner, planner->git_common_dir, "config", plan->workspace);
    protect_named_by(planner, planner->git_dir, "config.worktree", plan->workspace);
    if (walk.inner_count > MAX_INNER_REPOSITORIES)
        strings_add_format(&plan->notices,
                           "the repository has over %d worktrees and submodules, so the folders that hold the rest are "
                           "read-only; --stage or --unprotect lifts that",
                           MAX_INNER_REPOSITORIES);
    return 0;
}
