#include "workspace/stage/git_pointers.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "plan/git/config_reader.h"
#include "workspace/guard/table.h"

#include <string.h>

struct trees {
    const struct stage *stage;
    const struct changes *changes; /* NULL for the host's trees as they are now */
};

/* The path from its root, or NULL. */
static const char *find_root(const struct stage *stage, const char *path, size_t *root)
{
    for (*root = stage->root_count; (*root)-- > 0;)
        if (path_within(path, stage->roots[*root].path))
            return path_relative(path, stage->roots[*root].path);
    return NULL;
}

/* 0 for what is outside the roots, or behind a link. */
static mode_t mode_at(struct trees trees, const char *folder, const char *name)
{
    char path[PATH_MAX];
    size_t root;
    struct file_state host;
    const char *rest = path_join(path, folder, name) ? find_root(trees.stage, path, &root) : NULL;
    const struct change *change = rest && trees.changes ? changes_find(trees.changes, root, rest) : NULL;
    if (change)
        return change->staged.mode;
    return rest && file_state_beneath(trees.stage->roots[root].host, rest, &host) > 0 ? host.mode : 0;
}

static bool folder_of(const struct stage *stage, const struct change *change, char out[PATH_MAX])
{
    return path_join(out, stage->roots[change->root].path, change->path) && path_to_parent(out);
}

/* After a link, ".." leads elsewhere than the text says, so only those that come first are taken. */
static bool follow(const char *folder, const char *target, char out[PATH_MAX])
{
    const char *rest = target;
    while (text_after(rest, "../"))
        rest += 3;
    if (!target[0] || (strcmp(rest, "..") != 0 && (strstr(rest, "/../") || text_ends_with(rest, "/.."))) ||
        !path_join(out, folder, target))
        return false;
    path_clean(out);
    return true;
}

/* For a file of one line, which is `prefix` and a path. */
static bool follow_file(const char *folder, const struct buffer *text, const char *prefix, char out[PATH_MAX])
{
    char line[PATH_MAX];
    const char *target = text->size ? text_after(text->data, prefix) : NULL;
    if (!target || strcspn(text->data, "\r\n") != text->size - 1 || !text_ends_with(text->data, "\n") ||
        !text_print(line, sizeof(line), "%.*s", (int)strlen(target) - 1, target))
        return false;
    return follow(folder, line, out);
}

/* For the git folder of a linked worktree, gives its repository's. */
static bool find_common_folder(const char *git_folder, char out[PATH_MAX])
{
    return text_print(out, PATH_MAX, "%s", git_folder) && path_to_parent(out) &&
           strcmp(path_name(out), "worktrees") == 0 && path_to_parent(out);
}

/* Where no later commit can put a link on the way. */
static bool is_in_named_git_folder(const struct stage *stage, const char *path)
{
    size_t root;
    const char *rest = find_root(stage, path, &root);
    return rest && (root > 0 || text_after(rest, ".git/") || strstr(rest, "/.git/"));
}

struct hooks_search {
    const char *work_tree; /* from the workspace */
    bool found_unguarded;
};

static void note_hooks_path(void *context, const char *key, const char *value)
{
    struct hooks_search *search = context;
    char hook[PATH_MAX];
    if (strcmp(key, "core.hookspath") != 0 || value[0] == '/' || text_after(value, "~/"))
        return;
    search->found_unguarded |=
        strstr(value, "..") ||
        !text_print(hook, sizeof(hook), "%s%s%s/hook", search->work_tree, search->work_tree[0] ? "/" : "", value) ||
        !table_find(hook, S_IFREG);
}

/* A relative core.hooksPath would turn ordinary files of the new work tree into hooks. */
static bool brings_hooks(const struct stage *stage, const char *git_folder, const char *work_tree)
{
    static const char *const names[] = { "config", "config.worktree", "../../config" };
    struct hooks_search search = { path_relative(work_tree, stage->roots[0].path), false };
    char path[PATH_MAX];
    size_t count = COUNT_OF(names) - !find_common_folder(git_folder, path);
    for (size_t i = 0; search.work_tree && i < count; i++) {
        if (!follow(git_folder, names[i], path))
            return true;
        gitconfig_read_with_includes(path, stage->rules.home ? stage->rules.home : "", note_hooks_path, &search);
    }
    return !search.work_tree || search.found_unguarded;
}

static bool accept_git_file(struct trees trees, const char *folder, const struct buffer *text)
{
    char target[PATH_MAX];
    char common[PATH_MAX];
    return follow_file(folder, text, "gitdir: ", target) && is_in_named_git_folder(trees.stage, target) &&
           S_ISREG(mode_at(trees, target, "HEAD")) &&
           (find_common_folder(target, common) || !mode_at(trees, target, "commondir")) &&
           !brings_hooks(trees.stage, target, folder);
}

/* Git needs no HEAD in that folder, so it must be one whose config is guarded without. */
static bool accept_common_folder(struct trees trees, const char *folder, const struct buffer *text)
{
    char common[PATH_MAX];
    const struct trees now = { trees.stage, NULL };
    if (!text_equal(text->data, "../..\n") || text->size != strlen(text->data) || !find_common_folder(folder, common))
        return false;
    return (strcmp(path_name(common), ".git") == 0 && path_within(common, trees.stage->roots[0].path)) ||
           (mode_at(now, common, "HEAD") && mode_at(now, common, "objects") && mode_at(now, common, "refs"));
}

bool git_pointers_accept(const struct stage *stage, const struct changes *changes, const struct change *change,
                         const struct buffer *text)
{
    char folder[PATH_MAX];
    char target[PATH_MAX];
    const struct trees trees = { stage, changes };
    const char *name = path_name(change->path);
    if (change->host.mode || !folder_of(stage, change, folder))
        return false;
    if (strcmp(name, ".git") == 0)
        return accept_git_file(trees, folder, text);
    if (strcmp(name, "commondir") == 0)
        return accept_common_folder(trees, folder, text);
    return strcmp(name, "gitdir") == 0 && follow_file(folder, text, "", target) && text_ends_with(target, "/.git") &&
           S_ISREG(mode_at(trees, target, ""));
}

static bool read_git_file(int fd, const char *folder, char target[PATH_MAX])
{
    AUTO(buffer_free) struct buffer text = { 0 };
    return fd >= 0 && read_all(fd, PATH_MAX, &text) == 0 && follow_file(folder, &text, "gitdir: ", target);
}

bool git_pointers_accept_removal(const struct stage *stage, const struct changes *changes, const struct change *change)
{
    char folder[PATH_MAX];
    char target[PATH_MAX];
    char common[PATH_MAX];
    if (!S_ISREG(change->host.mode) || !folder_of(stage, change, folder) || strcmp(folder, stage->roots[0].path) == 0 ||
        mode_at((struct trees){ stage, changes }, folder, ""))
        return false;
    if (strcmp(path_name(change->path), ".git") != 0)
        return change->root == 0 && find_common_folder(folder, common);
    AUTO_CLOSE int fd = change_open_host(stage->roots, change);
    return read_git_file(fd, folder, target) && find_common_folder(target, common);
}

/* The work tree must lead back here. Its ".git" then keeps a later commit from replacing it with a link. */
bool git_pointers_accept_work_tree(const struct stage *stage, const struct changes *changes,
                                   const struct change *change, const char *value, char work_tree[PATH_MAX])
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    char target[PATH_MAX];
    if (!folder_of(stage, change, folder) || !follow(folder, value, work_tree) || !path_join(path, work_tree, ".git") ||
        strcasestr(work_tree, "/.git/") || find_common_folder(folder, target))
        return false;
    const char *rest = path_relative(work_tree, stage->roots[0].path);
    if (!rest || !rest[0])
        return false;
    struct change unchanged = { .path = path + (rest - work_tree) };
    const struct change *pointer = changes_find(changes, 0, unchanged.path);
    AUTO_CLOSE int fd =
        pointer ? change_open_staged(stage->roots, pointer) : change_open_host(stage->roots, &unchanged);
    return read_git_file(fd, work_tree, target) && strcmp(target, folder) == 0 &&
           is_in_named_git_folder(stage, folder) && !brings_hooks(stage, folder, work_tree);
}
