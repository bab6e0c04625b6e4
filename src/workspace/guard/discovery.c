#include "workspace/guard/discovery.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/git_paths.h"
#include "workspace/guard/learning.h"
#include "workspace/guard/pointers.h"

#include <string.h>

enum { MAX_HOOK_ENTRIES = 1 << 14, MAX_HOOK_DEPTH = 3 };

/* A later sandbox learns a path in a work tree before it changes one there. Of others it knows only by luck. */
static const char leads_elsewhere[] = "the repository's settings would then name a place outside its work tree";

struct repository {
    struct guard *guard;
    struct git_paths paths;
    size_t budget; /* of entries in folders of hooks */
    bool has_marks;
    bool is_unreadable;
    char git_folder[PATH_MAX];
    char common[PATH_MAX];
};

struct hook_listing {
    struct repository *repository;
    unsigned depth;
    bool only_hook_names;
};

static void note_failure(struct repository *repository, const char *path)
{
    repository->is_unreadable |= !lookahead_is_absent(errno) && state_root_of(repository->guard, path);
}

static bool resolve(struct repository *repository, const char *base, const char *text, struct way *way)
{
    bool found = lookahead_resolve(repository->guard, base, text, way) == 0;
    if (!found)
        note_failure(repository, base);
    repository->paths.has_absolute |= found && way->is_absolute && state_root_of(repository->guard, way->path);
    repository->has_marks = true;
    return found && !way->is_unprotected;
}

static bool follow(struct repository *repository, const char *base, const char *text, struct way *way)
{
    bool found = resolve(repository, base, text, way);
    learning_mark_way_and_links(repository->guard, way);
    return found;
}

static void list_hooks(struct hook_listing listing, const char *folder);

static int note_hook(void *context, const char *path, mode_t type)
{
    const struct hook_listing *listing = context;
    struct guard *guard = listing->repository->guard;
    char folder[PATH_MAX];
    fold_path(path_name(path), folder);
    if (listing->only_hook_names ? !git_names_is_hook(folder) : S_ISREG(type) && git_names_is_sample(folder))
        return 0;
    if (S_ISDIR(type) && listing->depth < MAX_HOOK_DEPTH)
        list_hooks((struct hook_listing){ listing->repository, listing->depth + 1, false }, path);
    if (S_ISREG(type))
        learning_note_links(guard, path);
    AUTO_WAY(way);
    stpcpy(folder, path);
    path_to_parent(folder);
    if (S_ISLNK(type) && follow(listing->repository, folder, path_name(path), &way)) {
        learning_mark(guard, path_within(path, way.path) ? MARK_FILE : MARK_TREE, way.path, git_names_hook_reason);
        learning_note_links(guard, way.path);
    }
    return 0;
}

static void list_hooks(struct hook_listing listing, const char *folder)
{
    struct repository *repository = listing.repository;
    if (lookahead_list(repository->guard, folder, &repository->budget, note_hook, &listing) < 0)
        note_failure(repository, folder);
}

/* A folder that also holds the project is guarded only where git looks. Returns whether it is news. */
static bool mark_hooks_as(struct repository *repository, enum mark_kind kind, const char *folder, const char *base)
{
    const struct guard_area *root = state_root_of(repository->guard, folder);
    bool is_shared = path_within(base, folder) || path_within(repository->git_folder, folder) ||
                     (root && root->kind == AREA_WORKSPACE && text_equal(root->path, folder));
    list_hooks((struct hook_listing){ repository, kind == MARK_HOOKS && !is_shared ? 0 : MAX_HOOK_DEPTH, is_shared },
               folder);
    return learning_mark(repository->guard, is_shared ? MARK_HOOK_NAMES : kind, folder, git_names_hook_reason);
}

/* Each hook in husky's folder "_" runs the script of its name in the folder above. */
static bool mark_hooks(struct repository *repository, const char *folder, const char *base)
{
    char parent[PATH_MAX];
    stpcpy(parent, folder);
    if (text_equal(path_name(folder), "_") && path_to_parent(parent))
        mark_hooks_as(repository, MARK_CHILDREN, parent, base);
    return mark_hooks_as(repository, MARK_HOOKS, folder, base);
}

/* `home` is the folder whose repositories a later sandbox learns before it reaches `base`; or NULL. */
static void mark_named(struct repository *repository, const char *base, const char *home, const char *text,
                       bool is_hooks)
{
    struct guard *guard = repository->guard;
    AUTO_WAY(way);
    if (!follow(repository, base, text, &way))
        return;
    bool is_new = is_hooks ? mark_hooks(repository, way.path, base)
                           : learning_mark(guard, MARK_FILE, way.path, "git's settings have it run this file");
    if (!is_hooks)
        learning_note_links(guard, way.path);
    if (text[0] == '/')
        return;
    learning_list_folder(guard, &guard->relative_folders, repository->common);
    if (is_new && home && !path_within(way.path, home))
        guard->objection = leads_elsewhere;
}

static void mark_all_named(struct repository *repository, const char *base, const char *home)
{
    const struct git_paths *paths = &repository->paths;
    for (size_t i = 0; i < paths->hooks.count; i++)
        mark_named(repository, base, home, paths->hooks.items[i], true);
    for (size_t i = 0; i < paths->programs.count; i++)
        mark_named(repository, base, home, paths->programs.items[i], false);
}

static bool is_being_moved(const struct repository *repository)
{
    const struct guard_change *change = repository->guard->pending;
    return change && change->from && path_within(repository->git_folder, change->to);
}

/* Git writes the tracked files there, so no link may lead it out of the roots. */
static void learn_set_work_tree(struct repository *repository, const char *text)
{
    struct guard *guard = repository->guard;
    AUTO_WAY(way);
    bool found = resolve(repository, repository->git_folder, text, &way);
    learning_mark_way(guard, &way);
    if (!found)
        return;
    if (text[0] != '/' && is_being_moved(repository) && !state_root_of(guard, way.path))
        guard->objection = leads_elsewhere;
    mark_all_named(repository, way.path, lookahead_type(guard, way.path, ".git") ? way.path : repository->git_folder);
}

static bool follow_pointer(struct repository *repository, const char *folder, const char *name, char out[PATH_MAX])
{
    AUTO_WAY(way);
    mode_t type = lookahead_type(repository->guard, folder, name);
    if (!type || S_ISDIR(type))
        return type && path_join(out, folder, name);
    int found = pointers_follow(repository->guard, folder, name, &way);
    if (found < 0)
        note_failure(repository, folder);
    learning_mark_way(repository->guard, &way);
    if (path_join(out, folder, name))
        learning_note_links(repository->guard, out);
    repository->has_marks |= found > 0;
    stpcpy(out, way.path);
    if (S_ISLNK(type) && follow(repository, folder, name, &way))
        learning_mark(repository->guard, MARK_FILE, way.path, "it sends git to another folder");
    return found > 0;
}

/* Elsewhere a command can have written them. What they named would then count as guarded, and so as the user's. */
static bool has_guarded_settings(const struct guard *guard, const char *folder)
{
    return git_names_is_within_dot_git(guard, folder) || (git_names_probe(guard, folder) & FOLDER_IS_GIT);
}

static void read_config(struct repository *repository, const char *folder, const char *name)
{
    if (has_guarded_settings(repository->guard, folder))
        git_paths_read(&repository->paths, folder, name);
}

static void read_settings(struct repository *repository)
{
    const struct guard_setup *setup = repository->guard->setup;
    struct git_paths *paths = &repository->paths;
    read_config(repository, repository->common, "config");
    read_config(repository, repository->git_folder, "config.worktree");
    /* It counts again as soon as "commondir" is removed. */
    if (!text_equal(repository->common, repository->git_folder))
        read_config(repository, repository->git_folder, "config");
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        if (rule->kind == RULE_HOOKS_PATH)
            strings_add(&paths->hooks, rule->pattern);
        else if (rule->kind == RULE_GIT_CONFIG && state_root_of(repository->guard, rule->base))
            git_paths_read(paths, "/", rule->base);
    }
    repository->is_unreadable |= paths->is_unreadable || paths->hooks.failed;
    repository->has_marks |= paths->includes;
}

static void learn_own_hooks(struct repository *repository)
{
    char folder[PATH_MAX];
    AUTO_WAY(way);
    if (!S_ISLNK(lookahead_type(repository->guard, repository->common, "hooks"))) {
        if (path_join(folder, repository->common, "hooks"))
            list_hooks((struct hook_listing){ .repository = repository }, folder);
    } else if (follow(repository, repository->common, "hooks", &way)) {
        mark_hooks(repository, way.path, repository->common);
    }
}

/* Hooks run in the work tree, or in the git folder: for a push, and where there is no work tree. */
static void learn_repository(struct repository *repository, const char *work_tree)
{
    const struct guard *guard = repository->guard;
    if (!has_guarded_settings(guard, repository->git_folder) ||
        S_ISDIR(lookahead_type(guard, repository->git_folder, "commondir")) ||
        !follow_pointer(repository, repository->git_folder, "commondir", repository->common))
        stpcpy(repository->common, repository->git_folder);
    read_settings(repository);
    if (has_guarded_settings(guard, repository->common))
        learn_own_hooks(repository);
    if (work_tree)
        mark_all_named(repository, work_tree, work_tree);
    if (!(git_names_probe(guard, repository->git_folder) & FOLDER_IS_GIT))
        return;
    for (size_t i = 0; i < repository->paths.work_trees.count; i++)
        learn_set_work_tree(repository, repository->paths.work_trees.items[i]);
    mark_all_named(repository, repository->git_folder, NULL);
}

/* Only if it leads back: a command can have "gitdir" name any folder. */
static bool find_work_tree(const struct guard *guard, const char *git_folder, struct way *way)
{
    AUTO_WAY(back);
    return lookahead_type(guard, git_folder, "gitdir") && pointers_follow(guard, git_folder, "gitdir", way) > 0 &&
           path_to_parent(way->path) && pointers_follow(guard, way->path, ".git", &back) > 0 &&
           text_equal(back.path, git_folder);
}

/* Returns whether all of it could be read. */
static bool learn(struct guard *guard, const char *folder, bool is_work_tree)
{
    AUTO_WAY(linked);
    struct repository repository = { guard, { .guard = guard }, .budget = MAX_HOOK_ENTRIES };
    if (!is_work_tree) {
        stpcpy(repository.git_folder, folder);
        learn_repository(&repository, find_work_tree(guard, folder, &linked) ? linked.path : NULL);
    } else if (follow_pointer(&repository, folder, ".git", repository.git_folder)) {
        learn_repository(&repository, folder);
    }
    /* Out of a later sandbox's sight, it would leave that place unguarded until it is moved back. */
    if (repository.paths.has_absolute && is_being_moved(&repository))
        guard->objection = "the repository's settings or hooks name a place by its absolute path";
    git_paths_free(&repository.paths);
    if (repository.has_marks)
        learning_list_folder(guard, &guard->repositories, folder);
    return !repository.is_unreadable;
}

/* A folder named ".git" is learnt with the one above it. */
unsigned discovery_learn(struct guard *guard, const char *folder)
{
    unsigned facts = git_names_probe(guard, folder);
    if ((facts & FOLDER_HAS_GIT) && !learn(guard, folder, true))
        facts |= FOLDER_UNREADABLE;
    if ((facts & FOLDER_IS_GIT) && !text_equal(path_name(folder), ".git") && !learn(guard, folder, false))
        facts |= FOLDER_UNREADABLE;
    return facts;
}
