#include "workspace/guard/acceptance.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/guard/classify.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/folders.h"
#include "workspace/guard/git_keys.h"
#include "workspace/guard/git_state.h"
#include "workspace/guard/pointers.h"
#include "workspace/guard/table_hooks.h"
#include "workspace/journal/file_state.h"

#include <ctype.h>
#include <string.h>

struct place {
    struct guard *guard;
    const char *path;
    char folder[PATH_MAX]; /* that it lies in */
};

/* As git writes them: one line, no link, and ".." only at the start. Others may mean something else on the host. */
static bool resolve_plainly(const struct place *place, const char *text, struct way *way)
{
    const char *rest = text;
    while (text_after(rest, "../"))
        rest += strlen("../");
    if (strstr(rest, "/../") || text_ends_with(rest, "/..") || strpbrk(rest, "\r\n"))
        return false;
    return lookahead_resolve(place->guard, place->folder, text, way) == 0 && way->link_count == 0;
}

static bool has_nul(const struct buffer *bytes)
{
    return bytes->size && memchr(bytes->data, '\0', bytes->size);
}

/* Any git folder in a root is guarded, whenever it comes into being. The workspace's own pointer also tells what a
 * later sandbox is shown, so it cannot be aimed at another root. */
static bool allows_git_file(const struct place *place, const struct buffer *bytes)
{
    char text[PATH_MAX];
    AUTO_WAY(way);
    if (bytes->size < strlen("gitdir:") || memcmp(bytes->data, "gitdir:", strlen("gitdir:")) != 0)
        return true;
    if (!pointers_parse(place->path, bytes, text) || !resolve_plainly(place, text, &way))
        return false;
    const struct guard_area *own = state_root_of(place->guard, place->folder);
    const struct guard_area *root = state_root_of(place->guard, way.path);
    return root && own && (root == own || own->kind != AREA_WORKSPACE || !text_equal(own->path, place->folder));
}

/* The folder that this leads to is a git folder as soon as git would use it, since it has "worktrees". */
static bool allows_commondir(const struct place *place, const struct buffer *bytes)
{
    char text[PATH_MAX];
    AUTO_WAY(way);
    return git_names_in_worktree_folder(place->path) && pointers_parse(place->path, bytes, text) &&
           text_equal(text, "../..") && resolve_plainly(place, text, &way) && state_root_of(place->guard, way.path);
}

/* A later sandbox in the work tree that this names is shown the repository. So it must be a place that this one can
 * change anyway: in a root, or in a private folder that does not stand for the user's home. */
static bool allows_gitdir(const struct place *place, const struct buffer *bytes)
{
    const struct guard_setup *setup = place->guard->setup;
    char text[PATH_MAX];
    AUTO_WAY(way);
    if (!pointers_parse(place->path, bytes, text) || !resolve_plainly(place, text, &way) ||
        !text_equal(path_name(way.path), ".git"))
        return false;
    const struct guard_area *area = guard_setup_find_area(setup, way.path);
    return guard_area_is_root(area) || (area && !(setup->home && setup->home[0] && path_within(way.path, setup->home)));
}

/* Git makes one to find out whether it can, and with core.preferSymlinkRefs another for HEAD. */
static bool is_gits_own_link(const char *name, const char *text)
{
    if (name[0] == 't' && strlen(name) == strlen("tXXXXXX"))
        return text_equal(text, "testing");
    return text_equal(name, "HEAD") && text_after(text, "refs/") && !strstr(text, "..");
}

static bool allows_pointer(const struct place *place, const struct guard_contents *new)
{
    if (S_ISLNK(new->mode))
        return new->bytes.size > 0 && is_gits_own_link(path_name(place->path), new->bytes.data);
    if (fold_is_named(place->path, ".git"))
        return !has_nul(&new->bytes) && allows_git_file(place, &new->bytes);
    if (fold_is_named(place->path, "commondir"))
        return !has_nul(&new->bytes) && allows_commondir(place, &new->bytes);
    if (fold_is_named(place->path, "gitdir"))
        return !has_nul(&new->bytes) && allows_gitdir(place, &new->bytes);
    return git_state_is_harmless(place->path, &new->bytes);
}

/* Whether a later sandbox finds this repository before it changes the work tree. */
static bool belongs_to(const struct place *place, const char *work_tree)
{
    char top[PATH_MAX];
    AUTO_WAY(way);
    stpcpy(top, place->folder);
    while (!text_equal(path_name(top), ".git") && path_to_parent(top))
        continue;
    if (path_to_parent(top) && path_within(work_tree, top))
        return true;
    return pointers_follow(place->guard, work_tree, ".git", &way) > 0 && text_equal(way.path, place->folder);
}

/* The host's git writes the tracked files there, which must not be a way into a guarded folder. */
static bool allows_work_tree(void *context, const char *value)
{
    const struct place *place = context;
    char inside[PATH_MAX];
    AUTO_WAY(way);
    return resolve_plainly(place, value, &way) && state_root_of(place->guard, way.path) &&
           belongs_to(place, way.path) && !classify_leads_to_listed(place->guard, way.path) &&
           path_join(inside, way.path, "pre-commit") && !classify_path(place->guard, inside, S_IFLNK).match.kind;
}

/* As a ref and its log are, which a branch named "config" has. No line of it can begin a section. */
static bool has_no_settings(const struct buffer *text)
{
    for (size_t at = 0; at < text->size; at++)
        if ((at == 0 || text->data[at - 1] == '\n') && !text_after(text->data + at, "ref: ") &&
            !isxdigit((unsigned char)text->data[at]))
            return false;
    return true;
}

static bool allows_config(struct place *place, const struct guard_contents *old, const struct guard_contents *new)
{
    char name[PATH_MAX];
    fold_path(path_name(place->path), name);
    if (!S_ISREG(new->mode) || (old->mode && !S_ISREG(old->mode)))
        return false;
    return (has_no_settings(&old->bytes) && has_no_settings(&new->bytes)) ||
           git_keys_change_is_harmless(&old->bytes, &new->bytes, git_names_is_config(name) ? allows_work_tree : NULL,
                                       place);
}

/* Not in place of one of the user's, which that would switch off. */
static bool allows_hook(const struct place *place, const struct guard_contents *old, const struct guard_contents *new)
{
    const char *name = path_name(place->path);
    return S_ISREG(new->mode) && table_hooks_is_lfs(name, &new->bytes) &&
           (!old->mode || (S_ISREG(old->mode) && table_hooks_is_lfs(name, &old->bytes)));
}

/* A branch may be named "hooks/update". */
static bool allows_ref(const struct place *place, const struct guard_contents *new)
{
    char key[PATH_MAX];
    fold_path(place->path, key);
    unsigned parts = folders_around(place->guard, place->path)->parts & ~(unsigned)PART_REPOSITORIES;
    return S_ISREG(new->mode) && !(new->mode &ANY_EXECUTE) && parts == PART_WRITTEN && git_names_is_hook_path(key) &&
           has_no_settings(&new->bytes);
}

bool acceptance_allows(struct guard *guard, const char *path, enum guard_kind kind, const struct guard_contents *old,
                       const struct guard_contents *new)
{
    struct place place = { guard, path, "" };
    if (!path_join(place.folder, path, "") || !path_to_parent(place.folder) ||
        (!S_ISREG(new->mode) && !S_ISLNK(new->mode)))
        return false;
    if (kind == GUARD_GIT_CONFIG)
        return allows_config(&place, old, new);
    if (kind == GUARD_GIT_POINTER)
        return allows_pointer(&place, new);
    return kind == GUARD_FILE && (allows_hook(&place, old, new) || allows_ref(&place, new));
}
