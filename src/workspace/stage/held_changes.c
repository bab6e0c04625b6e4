#include "workspace/stage/held_changes.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/text.h"
#include "protocol/path_rules.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/git_names.h"
#include "workspace/guard/git_state.h"
#include "workspace/stage/contents.h"
#include "workspace/stage/guarded_files.h"
#include "workspace/stage/moves.h"

#include <string.h>

/* What is known of each folder on the way to a change. Neighbours in the list share most of the way. */
struct ancestors {
    const struct stage *stage;
    const struct changes *changes;
    struct guarded_files *files;
    const struct change *last;
    bool is_in_repository; /* the last change is */
    bool is_git[STAGE_MAX_DEPTH + 1];
    /* It is no repository on the host, but has a config or hooks that git would use if it became one. */
    bool has_dormant_config[STAGE_MAX_DEPTH + 1];
};

static bool is_named(const char *name, const char *const *names)
{
    for (size_t length = strcspn(name, "/"); *names; names++)
        if (strlen(*names) == length && strncasecmp(name, *names, length) == 0)
            return true;
    return false;
}
#define NAMED(name, ...) is_named(name, (const char *const[]){ __VA_ARGS__, NULL })

static bool within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncasecmp(path, folder, length) == 0 && (length == 0 || path[length] == '\0' || path[length] == '/');
}

/* `folder` is empty or ends with a slash. */
static bool has_entry(const struct ancestors *ancestors, uint8_t root, const char *folder, const char *name,
                      bool or_staged)
{
    char path[PATH_MAX];
    struct file_state host;
    if (!text_print(path, sizeof(path), "%s%s", folder, name))
        return false;
    return (or_staged && changes_find(ancestors->changes, root, path)) ||
           (file_state_beneath(ancestors->stage->roots[root].host, path, &host) > 0 && host.mode);
}

/* By its contents, as git itself decides: a bare repository has no telling name. The one that a linked
 * worktree leads to needs no HEAD. */
static bool is_repository(const struct ancestors *ancestors, uint8_t root, const char *folder, bool or_staged)
{
    bool has_head = has_entry(ancestors, root, folder, "HEAD", or_staged);
    return (has_head && has_entry(ancestors, root, folder, "commondir", or_staged)) ||
           (has_entry(ancestors, root, folder, "objects", or_staged) &&
            has_entry(ancestors, root, folder, "refs", or_staged) &&
            (has_head || has_entry(ancestors, root, folder, "worktrees", or_staged)));
}

static void classify_folder(struct ancestors *ancestors, const struct change *change, size_t length, size_t depth)
{
    char folder[PATH_MAX];
    uint8_t root = change->root;
    if (ancestors->last && ancestors->last->root == root && strncmp(ancestors->last->path, change->path, length) == 0)
        return;
    text_print(folder, sizeof(folder), "%.*s", (int)length, change->path);
    bool by_name =
        length == 0 ? root > 0
                    : length >= 5 && NAMED(folder + length - 5, ".git") && (length == 5 || folder[length - 6] == '/');
    ancestors->is_git[depth] = by_name || is_repository(ancestors, root, folder, true);
    ancestors->has_dormant_config[depth] =
        ancestors->is_git[depth] && !is_repository(ancestors, root, folder, false) &&
        (has_entry(ancestors, root, folder, "config", false) || has_entry(ancestors, root, folder, "hooks", false) ||
         has_entry(ancestors, root, folder, "commondir", false) ||
         has_entry(ancestors, root, folder, "MERGE_RR", false) ||
         has_entry(ancestors, root, folder, "sequencer", false) ||
         has_entry(ancestors, root, folder, "config.worktree", false));
}

static bool starts_with_object_id(const char *path)
{
    char name[PATH_MAX];
    fold_path(path, name);
    name[strcspn(name, "/")] = '\0';
    return git_names_part(name) == PART_OBJECT_ID;
}

/* `rest` is the change's path from a git folder. */
static enum git_role role_in_git_folder(const struct change *change, const char *rest, bool dormant_config)
{
    bool is_plain = !strchr(rest, '/') && !S_ISLNK(change->staged.mode);
    if (NAMED(rest, "hooks"))
        return GIT_ROLE_HOOK;
    if (NAMED(rest, "config", "config.worktree"))
        return is_plain ? GIT_ROLE_CONFIG : GIT_ROLE_OTHER;
    if (NAMED(rest, "commondir", "gitdir"))
        return is_plain && !dormant_config ? GIT_ROLE_POINTER : GIT_ROLE_OTHER;
    if (!change->staged.mode)
        return GIT_ROLE_NONE;
    if ((dormant_config && NAMED(rest, "HEAD", "objects", "refs", "worktrees")) || S_ISLNK(change->staged.mode) ||
        strcasecmp(rest, "objects/info/alternates") == 0 || NAMED(rest, "rebase-merge"))
        return GIT_ROLE_OTHER;
    if (git_state_is_listed(rest))
        return GIT_ROLE_STATE;
    if (strcasecmp(rest, "sl/config") == 0 || starts_with_object_id(rest))
        return GIT_ROLE_OTHER;
    /* Git still takes a remote's URL from a file in these. */
    return NAMED(rest, "remotes", "branches") && !S_ISDIR(change->staged.mode) ? GIT_ROLE_OTHER : GIT_ROLE_NONE;
}

static void note_git_folder(struct change *change, size_t length)
{
    if (!change->in_git)
        change->git_length = (uint16_t)length;
    change->in_git = true;
}

static enum git_role find_role(struct ancestors *ancestors, struct change *change)
{
    enum git_role role = GIT_ROLE_NONE;
    ancestors->is_in_repository = false;
    const char *rest = change->path;
    for (size_t depth = 0; depth <= STAGE_MAX_DEPTH; depth++) {
        size_t length = (size_t)(rest - change->path);
        classify_folder(ancestors, change, length, depth);
        /* A workspace that is made to look like a repository is still the workspace, whose changes the diff shows. */
        if (ancestors->is_git[depth] && (change->root > 0 || (length >= 5 && NAMED(rest - 5, ".git"))))
            note_git_folder(change, length ? length - 1 : 0);
        if (ancestors->is_git[depth] && !role)
            role = role_in_git_folder(change, rest, ancestors->has_dormant_config[depth]);
        ancestors->is_in_repository |= ancestors->is_git[depth];
        if (!strchr(rest, '/'))
            break;
        rest = strchr(rest, '/') + 1;
    }
    ancestors->last = change;
    if (!NAMED(rest, ".git"))
        return role;
    note_git_folder(change, strlen(change->path));
    /* As a file or a link, it points git at another folder. */
    bool is_pointer =
        (change->staged.mode && !S_ISDIR(change->staged.mode)) || (change->host.mode && !S_ISDIR(change->host.mode));
    return is_pointer && !role ? GIT_ROLE_POINTER : role;
}

/* The length of the longest of `paths` that `change` is within, or -1. */
static int longest_match(const struct stage *stage, const struct change *change, const struct strings *paths)
{
    int longest = -1;
    for (size_t i = 0; i < paths->count; i++) {
        const char *root = stage->roots[change->root].path;
        const char *path = path_within(root, paths->items[i]) ? "" : path_relative(paths->items[i], root);
        if (path && within(change->path, path) && (int)strlen(path) > longest)
            longest = (int)strlen(path);
    }
    return longest;
}

/* A link on the way to a protected path would give that path other contents. */
static bool diverts(const struct stage *stage, const struct change *change)
{
    for (size_t i = 0; S_ISLNK(change->staged.mode) && i < stage->protected.count; i++) {
        const char *path = path_relative(stage->protected.items[i], stage->roots[change->root].path);
        if (path && within(path, change->path))
            return true;
    }
    for (size_t i = 0; S_ISLNK(change->staged.mode) && i < stage->rules.rule_count; i++) {
        const struct guard_rule *rule = &stage->rules.rules[i];
        const char *path = path_relative(rule->base, stage->roots[change->root].path);
        if ((rule->kind == RULE_DENY || rule->kind == RULE_PROTECT) && path && within(path, change->path))
            return true;
    }
    return false;
}

bool held_changes_is_protected(const struct stage *stage, const struct change *change)
{
    int protected = longest_match(stage, change, &stage->protected);
    if (protected >= 0 && protected >= longest_match(stage, change, &stage->unprotected))
        return true;
    char path[PATH_MAX];
    unsigned flags = PATTERN_ANY_CASE | (S_ISDIR(change->host.mode) ? PATTERN_IS_FOLDER : 0);
    return path_join(path, stage->roots[change->root].path, change->path) &&
           path_rules_find(&stage->rules, path, flags);
}

static enum hold hold_of(struct ancestors *ancestors, struct change *change)
{
    const struct stage *stage = ancestors->stage;
    mode_t mode = change->staged.mode;
    enum git_role role = find_role(ancestors, change);
    change->guarded = NULL;
    if (held_changes_is_protected(stage, change) || diverts(stage, change) ||
        guarded_files_is_protected(ancestors->files, change))
        return HOLD_PROTECTED;
    if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return HOLD_SPECIAL;
    if (change->too_deep)
        return HOLD_TOO_DEEP;
    if (ancestors->is_in_repository && S_ISREG(mode) && text_ends_with(change->path, ".lock") && !role)
        return HOLD_UNFINISHED;
    if (longest_match(stage, change, &stage->unprotected) < 0 &&
        !guarded_files_accept(ancestors->files, change, role) && !(change->guarded && stage->includes_held))
        return HOLD_PROTECTED;
    if (change->left_out || (change->placeholder && stage->kind == STAGE_KIND_OVERLAY))
        return HOLD_LEFT_OUT;
    return change->unsealed && contents_look_lost(stage, change) ? HOLD_UNSEALED : HOLD_NONE;
}

/* Where the host has edited its file since, the size and the time that it had are not known. */
static bool may_be_copy_of(const struct file_state *staged, const struct file_state *host, const struct stage *stage)
{
    return file_time_compare(host->changed, stage->created) > 0 ||
           (staged->size_bytes == host->size_bytes && file_time_compare(staged->modified, host->modified) == 0);
}

/* Under --nested a command can rename a hidden file together with the mount that covers it, and under its new name the
 * next sandbox could read it. It is known by its time, which the command cannot have changed. */
static void hold_moved_secrets(const struct stage *stage, struct changes *changes)
{
    const struct change *end = changes->items + changes->count;
    for (const struct change *hidden = changes->items; stage->kind == STAGE_KIND_OVERLAY && hidden < end; hidden++) {
        if (!hidden->hold || !S_ISREG(hidden->host.mode) || stage_includes(stage, hidden->root, hidden->path))
            continue;
        for (struct change *change = changes->items; change < end; change++) {
            if (!S_ISREG(change->staged.mode) || !may_be_copy_of(&change->staged, &hidden->host, stage))
                continue;
            change->hold = HOLD_PROTECTED;
            change->guarded = NULL;
        }
    }
}

/* A folder cannot go while something in it stays. */
static void hold_upwards(struct changes *changes)
{
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        struct change *parent = change->hold ? changes_parent(changes, change) : NULL;
        if (!parent || S_ISDIR(parent->staged.mode))
            continue;
        if (!change->guarded)
            parent->guarded = NULL; /* the user's say would not be enough */
        if (!parent->hold)
            parent->hold = change->hold;
    }
}

/* What a held change would have made or replaced stays with it, and a repository is never half removed. */
static void hold_downwards(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        bool keeps_kind = S_ISDIR(change->staged.mode) && S_ISDIR(change->host.mode);
        if (!change->hold || keeps_kind || (!change->staged.mode && !change->in_git))
            continue;
        for (size_t end = (size_t)(changes_beyond(changes, change) - changes->items); i + 1 < end;) {
            changes->items[++i].hold = change->hold;
            changes->items[i].guarded = change->guarded;
        }
    }
}

int held_changes_find(const struct stage *stage, struct changes *changes, cordon_error *error)
{
    AUTO_FREE struct ancestors *ancestors = calloc(1, sizeof(*ancestors));
    if (!ancestors || !(ancestors->files = guarded_files_open(stage, changes)))
        return fail_memory(error);
    ancestors->stage = stage;
    ancestors->changes = changes;
    for (size_t i = 0; i < changes->count; i++)
        changes->items[i].hold = hold_of(ancestors, &changes->items[i]);
    guarded_files_close(ancestors->files);
    hold_moved_secrets(stage, changes);
    hold_upwards(changes);
    hold_downwards(changes);
    int status = moves_hold(stage, changes, error);
    hold_upwards(changes);
    hold_downwards(changes);
    return status;
}
