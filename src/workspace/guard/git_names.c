#include "workspace/guard/git_names.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/words.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/git_state.h"
#include "workspace/guard/lookahead.h"

#include <string.h>

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

const char git_names_hook_reason[] = "git runs it as a hook";
const char git_names_config_reason[] = "git runs the programs that it names";
static const char pointer_reason[] = "it sends git to another folder";

unsigned git_names_part(const char *name)
{
    static const char *const written[] = { "refs",
                                           "logs",
                                           "info",
                                           "reftable",
                                           "rr-cache",
                                           "rebase-merge",
                                           "rebase-apply",
                                           "sequencer",
                                           "lost-found",
                                           "notes_merge_worktree",
                                           NULL };
    if (text_equal(name, "hooks"))
        return PART_HOOKS;
    if (text_equal(name, "remotes") || text_equal(name, "branches"))
        return PART_REMOTES;
    if (text_equal(name, "modules") || text_equal(name, "worktrees"))
        return PART_REPOSITORIES;
    size_t digits = strspn(name, "0123456789abcdef");
    if (!name[digits] && (digits == SHA1_DIGITS || digits == SHA256_DIGITS))
        return PART_OBJECT_ID;
    return words_contain(written, name) ? PART_WRITTEN : 0;
}

bool git_names_completes(const char *name)
{
    static const char *const names[] = { "head", "objects", "refs", "commondir", "worktrees", NULL };
    return words_contain(names, name);
}

bool git_names_is_config(const char *name)
{
    return strcmp(name, "config") == 0 || strcmp(name, "config.worktree") == 0;
}

/* As in githooks(5). */
bool git_names_is_hook(const char *name)
{
    static const char *const names[] = {
        "applypatch-msg",
        "pre-applypatch",
        "post-applypatch",
        "pre-commit",
        "pre-merge-commit",
        "prepare-commit-msg",
        "commit-msg",
        "post-commit",
        "pre-rebase",
        "post-checkout",
        "post-merge",
        "pre-push",
        "pre-receive",
        "update",
        "proc-receive",
        "post-receive",
        "post-update",
        "reference-transaction",
        "push-to-checkout",
        "pre-auto-gc",
        "post-rewrite",
        "sendemail-validate",
        "fsmonitor-watchman",
        "p4-changelist",
        "p4-prepare-changelist",
        "p4-post-changelist",
        "p4-pre-submit",
        "post-index-change",
        NULL,
    };
    return words_contain(names, name);
}

bool git_names_is_sample(const char *name)
{
    return text_ends_with(name, ".sample");
}

bool git_names_in_worktree_folder(const char *key)
{
    static const char holder[] = "/worktrees/";
    const char *start = path_name(key);
    if (start > key)
        start--;
    while (start > key && start[-1] != '/')
        start--;
    return (size_t)(start - key) >= strlen(holder) && text_after(start - strlen(holder), holder);
}

bool git_names_is_hook_path(const char *key)
{
    static const char holder[] = "/hooks/";
    const char *name = path_name(key);
    return (size_t)(name - key) >= strlen(holder) && text_after(name - strlen(holder), holder) &&
           git_names_is_hook(name);
}

bool git_names_is_within_dot_git(const struct guard *guard, const char *folder)
{
    char key[PATH_MAX];
    const struct guard_area *root = state_root_of(guard, folder);
    bool is_in_workspace = root && root->kind == AREA_WORKSPACE;
    fold_path(folder + (is_in_workspace ? strlen(root->path) : 0), key);
    return strstr(key, "/.git/") || text_ends_with(key, "/.git");
}

struct probe {
    const struct guard *guard;
    const char *folder;
    const char *added; /* a name that counts as being there, or "" */
    unsigned facts;
};

/* A name counts whatever its type, and also where its path is too long to look at: a folder can be moved up again. */
static bool has(struct probe *probe, const char *name)
{
    if (strcasecmp(name, probe->added) == 0 || lookahead_type(probe->guard, probe->folder, name) ||
        errno == ENAMETOOLONG)
        return true;
    probe->facts |= lookahead_is_absent(errno) ? 0 : FOLDER_UNKNOWN;
    return false;
}

/* The folder that a worktree's "commondir" leads to needs no HEAD. Nor does a submodule's, which the user would mend.
 */
static bool is_git_folder(struct probe *probe)
{
    if (fold_is_named(probe->folder, ".git"))
        return true;
    bool has_head = has(probe, "HEAD");
    return (has_head && has(probe, "commondir")) ||
           (has(probe, "objects") && has(probe, "refs") &&
            (has_head || strstr(probe->folder, "/.git/modules/") || has(probe, "worktrees")));
}

unsigned git_names_probe(const struct guard *guard, const char *folder)
{
    struct probe probe = { guard, folder, .added = "" };
    bool has_git = has(&probe, ".git");
    bool is_git = is_git_folder(&probe);
    return probe.facts | (is_git ? FOLDER_IS_GIT : 0) | (has_git ? FOLDER_HAS_GIT : 0);
}

static bool would_complete(const struct guard *guard, const char *folder, const char *name)
{
    return git_names_completes(name) && is_git_folder(&(struct probe){ guard, folder, .added = name });
}

static bool is_pointer(const struct guard *guard, const struct surroundings *around, const char *key, bool may_be_git)
{
    const char *name = path_name(key);
    if (strcmp(name, "commondir") == 0)
        return may_be_git || lookahead_type(guard, around->path, "HEAD");
    return strcmp(name, ".git") == 0 || (strcmp(name, "gitdir") == 0 && git_names_in_worktree_folder(key));
}

/* From the innermost one; empty if there is none. */
static const char *path_in_git_folder(const struct surroundings *around, const char *key)
{
    if (around->facts & FOLDER_IS_GIT)
        return path_name(key);
    return around->git_length ? fold_counterpart(around->path, around->git_length + 1, key) : "";
}

struct guard_match git_names_classify(const struct guard *guard, const struct surroundings *around, const char *key,
                                      mode_t type)
{
    const char *name = path_name(key);
    bool in_git_folder = around->facts & FOLDER_IS_GIT;
    unsigned parts = around->parts | (in_git_folder ? git_names_part(name) : 0);
    if (S_ISDIR(type)) {
        bool is_listed =
            (parts & PART_HOOKS) || ((parts & PART_REPOSITORIES) && around->part_length == around->git_length);
        return (struct guard_match){ .reason = "it tells what git runs",
                                     .is_consulted = is_listed || strcmp(name, ".git") == 0 };
    }
    /* Its folder is a git folder, or could become one with no command's help. */
    bool may_be_git = in_git_folder || parts || around->is_within_dot_git;
    if (((parts & PART_HOOKS) && (!git_names_is_sample(name) || !S_ISREG(type))) ||
        (may_be_git && git_names_is_hook_path(key)))
        return (struct guard_match){ GUARD_FILE, git_names_hook_reason, .is_consulted = false };
    if (parts & PART_REMOTES)
        return (struct guard_match){ GUARD_FILE, "git takes a remote's address from it", .is_consulted = false };
    if (parts & PART_OBJECT_ID)
        return (struct guard_match){ GUARD_FILE, "git could take its folder for the repository",
                                     .is_consulted = false };
    const char *inner = path_in_git_folder(around, key);
    if (git_state_is_listed(inner))
        return (struct guard_match){ GUARD_GIT_POINTER, "a later git would obey it", .is_consulted = false };
    if (text_equal(inner, "sl/config"))
        return (struct guard_match){ GUARD_FILE, "Sapling runs its hooks", .is_consulted = false };
    if (may_be_git && git_names_is_config(name))
        return (struct guard_match){ GUARD_GIT_CONFIG, git_names_config_reason, .is_consulted = true };
    if (is_pointer(guard, around, key, may_be_git))
        return (struct guard_match){ GUARD_GIT_POINTER, pointer_reason, .is_consulted = true };
    if (S_ISLNK(type) && (may_be_git || would_complete(guard, around->path, name)))
        return (struct guard_match){ GUARD_GIT_POINTER, "git would write through this link", .is_consulted = false };
    return (struct guard_match){ 0 };
}
