#include "workspace/stage/guarded_files.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "workspace/guard/git_keys.h"
#include "workspace/guard/git_state.h"
#include "workspace/guard/guard.h"
#include "workspace/guard/table.h"
#include "workspace/guard/table_hooks.h"
#include "workspace/history/history.h"
#include "workspace/stage/git_pointers.h"

#include <string.h>

struct guarded_files {
    const struct stage *stage;
    const struct changes *changes;
    const struct change *change; /* that is being judged */
    struct guard *guard;
    char *root_paths[STAGE_MAX_ROOTS];
    struct recording_origin origin;
    struct history *history;
};

struct guarded_files *guarded_files_open(const struct stage *stage, const struct changes *changes)
{
    struct guarded_files *files = calloc(1, sizeof(*files));
    if (!files)
        return NULL;
    *files = (struct guarded_files){ .stage = stage, .changes = changes, .guard = guard_open(&stage->rules) };
    for (size_t i = 0; i < stage->root_count; i++)
        files->root_paths[i] = stage->roots[i].path;
    files->origin = (struct recording_origin){ .root_paths = files->root_paths, .root_count = stage->root_count };
    files->history = history_open(&files->origin);
    if (files->guard && files->history)
        return files;
    guarded_files_close(files);
    return NULL;
}

void guarded_files_close(struct guarded_files *files)
{
    if (!files)
        return;
    history_close(files->history);
    if (files->guard)
        guard_close(files->guard);
    free(files);
}

/* What is too long for a path is out of every tool's reach. */
static struct guard_match classify(struct guarded_files *files, const struct change *change, mode_t mode,
                                   char path[PATH_MAX])
{
    if (!mode || !path_join(path, files->stage->roots[change->root].path, change->path))
        return (struct guard_match){ 0 };
    return guard_classify(files->guard, path, mode & S_IFMT);
}

static bool removes(const struct change *change)
{
    return change->host.mode && ((change->host.mode ^ change->staged.mode) & S_IFMT);
}

bool guarded_files_is_protected(struct guarded_files *files, const struct change *change)
{
    char path[PATH_MAX];
    return classify(files, change, change->staged.mode, path).kind >= GUARD_PROTECTED ||
           (removes(change) && classify(files, change, change->host.mode, path).kind >= GUARD_PROTECTED);
}

/* The user's own relative core.hooksPath holds in any folder that this commit or a later one makes a repository. */
static bool is_in_hooks_path(const struct stage *stage, const struct change *change)
{
    for (size_t i = 0; i < stage->rules.rule_count; i++) {
        const struct guard_rule *rule = &stage->rules.rules[i];
        char folder[PATH_MAX];
        char path[PATH_MAX];
        if (rule->kind != RULE_HOOKS_PATH || !text_print(folder, sizeof(folder) - 1, "/%s", rule->pattern) ||
            !text_print(path, sizeof(path), "/%s/", change->path))
            continue;
        path_clean(folder);
        size_t length = strlen(folder);
        memcpy(folder + length, "/", 2);
        if (length > 1 && strcasestr(path, folder))
            return true;
        /* A link may stand on the way to it. */
        for (; length > 1 && S_ISLNK(change->staged.mode); folder[length--] = '\0')
            if (folder[length] == '/' && text_ends_with(path, folder))
                return true;
    }
    return false;
}

/* Whether the change makes a repository of a folder in which the host has that path already. */
static bool completes_hooks_path(const struct stage *stage, const struct change *change)
{
    const char *name = path_name(change->path);
    if (change->host.mode || (strcasecmp(name, ".git") != 0 && strcasecmp(name, "HEAD") != 0))
        return false;
    for (size_t i = 0; i < stage->rules.rule_count; i++) {
        const struct guard_rule *rule = &stage->rules.rules[i];
        char path[PATH_MAX];
        if (rule->kind == RULE_HOOKS_PATH &&
            text_print(path, sizeof(path), "%.*s%s", (int)(name - change->path), change->path, rule->pattern) &&
            faccessat(stage->roots[change->root].host, path, F_OK, 0) == 0)
            return true;
    }
    return false;
}

static bool read_contents(const struct stage *stage, const struct change *change, bool staged,
                          struct guard_contents *contents)
{
    AUTO_LOCATION at = NO_LOCATION;
    char target[PATH_MAX];
    struct stat status;
    contents->mode = staged ? file_mode_to_commit(change->staged.mode) : change->host.mode;
    if (!contents->mode)
        return true;
    if ((staged ? change_locate_staged : change_locate_host)(stage->roots, change, &at) < 0)
        return false;
    if (S_ISLNK(contents->mode)) {
        if (read_link(at.dir, at.name, target) < 0)
            return false;
        buffer_add_text(&contents->bytes, target);
        return !contents->bytes.failed;
    }
    /* A commit keeps hard links, and the other name would be a way to change it later. */
    AUTO_CLOSE int fd = open_regular(at.dir, at.name);
    return fd >= 0 && fstat(fd, &status) == 0 && (!staged || status.st_nlink == 1) &&
           read_all(fd, git_state_max_bytes(change->path), &contents->bytes) == 0;
}

static void free_contents(struct guard_contents *contents)
{
    buffer_free(&contents->bytes);
}

/* The host's git writes the tracked files there, which must not be a way into a guarded folder. */
static bool accept_work_tree(void *context, const char *value)
{
    const struct guarded_files *files = context;
    char work_tree[PATH_MAX];
    char hook[PATH_MAX];
    return git_pointers_accept_work_tree(files->stage, files->changes, files->change, value, work_tree) &&
           !table_find(path_relative(work_tree, files->stage->roots[0].path), S_IFLNK) &&
           path_join(hook, work_tree, "pre-commit") && !guard_classify(files->guard, hook, S_IFLNK).kind;
}

static bool is_harmless_to_git(struct guarded_files *files, enum git_role role, const struct guard_contents *old,
                               const struct guard_contents *new)
{
    const char *name = path_name(files->change->path);
    if (!S_ISREG(new->mode) || (old->mode && !S_ISREG(old->mode)))
        return false;
    if (role == GIT_ROLE_CONFIG)
        return git_keys_change_is_harmless(&old->bytes, &new->bytes, accept_work_tree, files);
    if (role == GIT_ROLE_STATE)
        return git_state_is_harmless(name, &new->bytes);
    if (role == GIT_ROLE_POINTER)
        return git_pointers_accept(files->stage, files->changes, files->change, &new->bytes);
    return role == GIT_ROLE_HOOK && !old->mode &&
           (text_ends_with(name, ".sample") || table_hooks_is_lfs(name, &new->bytes));
}

static bool is_in_history(struct guarded_files *files, const struct guard_contents *contents)
{
    const struct change *change = files->change;
    const struct root_file file = { change->root, files->stage->roots[change->root].host, change->path };
    AUTO_CLOSE int fd = filesystem_open_memory("staged", contents->bytes.data, contents->bytes.size);
    return fd >= 0 && history_has(files->history, &file, contents->mode, fd);
}

static bool widens_access(const struct change *change)
{
    return change->xattrs_changed || (S_ISREG(change->host.mode) && S_ISREG(change->staged.mode) &&
                                      (change->staged.mode & ~change->host.mode & S_IWOTH));
}

/* A file may be two things at once, such as a config to git and a script to another tool. */
static bool accept_contents(struct guarded_files *files, const char *path, enum guard_kind kind, enum git_role role)
{
    AUTO(free_contents) struct guard_contents old = { 0 };
    AUTO(free_contents) struct guard_contents new = { 0 };
    if (widens_access(files->change) || !read_contents(files->stage, files->change, true, &new) ||
        !read_contents(files->stage, files->change, false, &old))
        return false;
    bool is_same_thing = (role == GIT_ROLE_CONFIG && kind == GUARD_GIT_CONFIG) ||
                         (role == GIT_ROLE_POINTER && kind == GUARD_GIT_POINTER);
    if ((!role || is_harmless_to_git(files, role, &old, &new)) &&
        (!kind || is_same_thing || guard_accepts(files->guard, path, kind, &old, &new)))
        return true;
    /* A link of the user's may lead to files that the stage has changed. */
    return role <= GIT_ROLE_HOOK && S_ISREG(new.mode) && is_in_history(files, &new);
}

static const char *reason_of(const struct change *change, enum guard_kind kind, enum git_role role)
{
    const struct table_row *row = table_find(change->path, change->staged.mode);
    if (role == GIT_ROLE_HOOK)
        return "git runs it as a hook";
    if (role == GIT_ROLE_CONFIG || kind == GUARD_GIT_CONFIG)
        return "its new settings may have git run a program";
    if (role || kind == GUARD_GIT_POINTER)
        return "it may lead git to another config, or to a command";
    return row ? row->reason : "git or another tool on the host obeys it";
}

static bool accept_removal(struct guarded_files *files, const struct change *change, enum git_role role)
{
    char path[PATH_MAX];
    if (role)
        return git_pointers_accept_removal(files->stage, files->changes, change);
    /* Within a git folder, the roles tell what must stay. */
    return change->in_git || !classify(files, change, change->host.mode, path).stays;
}

bool guarded_files_accept(struct guarded_files *files, struct change *change, enum git_role role)
{
    char path[PATH_MAX];
    mode_t mode = change->staged.mode;
    if (!mode)
        return accept_removal(files, change, role);
    if (removes(change) && !role && !accept_removal(files, change, role))
        return false;
    if (completes_hooks_path(files->stage, change)) {
        change->guarded = "git would run the files in its folder's core.hooksPath";
        return false;
    }
    if (S_ISDIR(mode))
        return !role || (role == GIT_ROLE_HOOK && !change->host.mode);
    enum guard_kind kind = classify(files, change, mode, path).kind;
    if (!kind && is_in_hooks_path(files->stage, change))
        kind = GUARD_FILE;
    files->change = change;
    if ((!kind && !role) || accept_contents(files, path, kind, role))
        return true;
    change->guarded = reason_of(change, kind, role);
    return false;
}

void guarded_files_note_commit(struct guarded_files *files, bool is_done)
{
    for (size_t i = 0; i < files->changes->count; i++) {
        const struct change *change = &files->changes->items[i];
        const struct root_file file = { change->root, files->stage->roots[change->root].host, change->path };
        (is_done ? history_note_change_made : history_note_change)(files->history, &file);
    }
}
