#include "workspace/guard/preview.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/candidates.h"
#include "workspace/guard/effects.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/folders.h"
#include "workspace/guard/lookahead.h"
#include "workspace/guard/root_scan.h"
#include "workspace/guard/rules.h"
#include "workspace/guard/table.h"

#include <string.h>

/* Where a change can give files a new meaning. */
enum reach {
    REACH_MARKS = 1 << 0,    /* wherever a repository's settings or a link will lead */
    REACH_PARENT = 1 << 1,   /* in the folder that it makes a git folder */
    REACH_POINTERS = 1 << 2, /* in the pointers at the top of a folder that moves */
    REACH_TREE = 1 << 3,     /* anywhere in that folder */
};

static bool is_move(const struct guard_change *change)
{
    return change->from && S_ISDIR(change->type);
}

static void copy_parent(const char *path, char out[PATH_MAX])
{
    stpcpy(out, path);
    path_to_parent(out);
}

static bool completes_parent(struct guard *guard, const struct guard_change *change)
{
    char text[PATH_MAX];
    fold_path(path_name(change->to), text);
    if (!git_names_completes(text) || (folders_around(guard, change->to)->facts & FOLDER_IS_GIT))
        return false;
    copy_parent(change->to, text);
    guard->pending = change;
    unsigned facts = git_names_probe(guard, text);
    guard->pending = NULL;
    return facts & FOLDER_IS_GIT;
}

static bool moves_across_rule(const struct guard_setup *setup, const struct guard_change *change)
{
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        bool is_limit = rule->kind == RULE_DENY || rule->kind == RULE_PROTECT;
        bool is_exception = rule->kind == RULE_UNPROTECT || rule->kind == RULE_GRANT;
        /* Within a folder that a rule names whole, all places are alike. */
        if (!rule->pattern[0] && path_within(change->from, rule->base) && path_within(change->to, rule->base))
            continue;
        if (((is_limit || is_exception) && rules_depend_on(rule, change->from)) ||
            (is_limit && rules_depend_on(rule, change->to)))
            return true;
    }
    return false;
}

static bool leaves_dependencies(const struct guard *guard, const struct guard_change *change)
{
    const char *from = classify_in_workspace(guard, change->from);
    const char *to = classify_in_workspace(guard, change->to);
    return to && (!from || table_move_matters(from, to));
}

static bool is_or_is_in_worktrees(const char *path)
{
    char parent[PATH_MAX];
    copy_parent(path, parent);
    return fold_is_named(path, "worktrees") || fold_is_named(parent, "worktrees");
}

static unsigned reach_of_move(struct guard *guard, const struct guard_change *change)
{
    folders_around(guard, change->from);
    unsigned facts = folders_facts(guard, change->from);
    if (moves_across_rule(guard->setup, change) || leaves_dependencies(guard, change) ||
        classify_path(guard, change->to, S_IFLNK).match.kind || marks_on(&guard->marks, change->to))
        return REACH_TREE;
    /* A folder that is closed to its owner tells nothing, and can still be moved. */
    bool same_parent = path_name(change->from) - change->from == path_name(change->to) - change->to &&
                       strncmp(change->from, change->to, (size_t)(path_name(change->to) - change->to)) == 0;
    if ((same_parent ? facts & ~(unsigned)FOLDER_UNKNOWN : facts) || is_or_is_in_worktrees(change->from) ||
        is_or_is_in_worktrees(change->to))
        return REACH_POINTERS;
    return effects_holds_known(&guard->repositories, change->from) ? REACH_MARKS : 0;
}

/* A pointer that an earlier sandbox left may be waiting for this git folder to turn up under a new name, with hooks
 * that are ready in its work tree. Nothing but a search finds it. */
static bool gives_settings_a_new_name(struct guard *guard, const struct guard_change *change)
{
    char folder[PATH_MAX];
    AUTO_WAY(way);
    if (is_move(change))
        return effects_holds_known(&guard->relative_folders, change->from);
    if (!S_ISLNK(change->type) || !guard->relative_folders.count || (!change->from && !change->contents))
        return false;
    copy_parent(change->to, folder);
    guard->pending = change;
    int status = lookahead_resolve(guard, folder, path_name(change->to), &way);
    guard->pending = NULL;
    return status == 0 && effects_holds_known(&guard->relative_folders, way.path);
}

static unsigned reach_of(struct guard *guard, const struct guard_change *change)
{
    unsigned reach = completes_parent(guard, change) ? REACH_PARENT : 0;
    if (is_move(change))
        return reach | reach_of_move(guard, change);
    return reach | (effects_is_consulted(guard, change->to, change->type) ? REACH_MARKS : 0);
}

static int add_git_part(void *context, const char *path, mode_t type)
{
    char name[PATH_MAX];
    fold_path(path_name(path), name);
    return S_ISDIR(type) && git_names_part(name) ? candidates_add_tree(context, path) : 0;
}

static int add_completed_folder(struct candidates *candidates, const struct guard_change *change)
{
    char folder[PATH_MAX];
    copy_parent(change->to, folder);
    if (candidates_add_children(candidates, folder) < 0 ||
        lookahead_list(candidates->guard, folder, &candidates->budget, add_git_part, candidates) < 0)
        return -1;
    return add_git_part(candidates, change->to, change->type);
}

static int add_pointers(void *context, const char *folder, mode_t type)
{
    static const char *const names[] = { ".git", "commondir", "gitdir" };
    for (size_t i = 0; S_ISDIR(type) && i < COUNT_OF(names); i++)
        if (candidates_add(context, folder, names[i]) < 0)
            return -1;
    return 0;
}

static int add_moved_pointers(struct candidates *candidates, const struct guard_change *change)
{
    char folder[PATH_MAX];
    const struct strings *known = &candidates->guard->repositories;
    for (size_t i = 0; i < known->count; i++) {
        const char *rest = path_relative(known->items[i], change->from);
        if (rest && *rest && (!path_join(folder, change->to, rest) || add_pointers(candidates, folder, S_IFDIR) < 0))
            return -1;
    }
    if ((fold_is_named(change->from, "worktrees") || fold_is_named(change->to, "worktrees")) &&
        lookahead_list(candidates->guard, change->to, &candidates->budget, add_pointers, candidates) < 0)
        return -1;
    return add_pointers(candidates, change->to, S_IFDIR);
}

/* Links among them add further marks. */
static int add_marked(struct candidates *candidates, size_t first)
{
    const struct marks *marks = &candidates->guard->marks;
    int status = 0;
    for (size_t i = first; status == 0 && i < marks->count; i++) {
        const struct mark mark = marks->items[i];
        if (mark.kind != MARK_ABOVE)
            status = candidates_add(candidates, mark.path, "");
        if (status == 0 && (mark.kind == MARK_CHILDREN || mark.kind == MARK_HOOK_NAMES))
            status = candidates_add_children(candidates, mark.path);
        else if (status == 0 && (mark.kind == MARK_TREE || mark.kind == MARK_HOOKS || mark.kind == MARK_ALIAS))
            status = candidates_add_tree(candidates, mark.path);
    }
    return status;
}

static int gather(struct candidates *candidates, const struct guard_change *change, unsigned reach)
{
    struct guard *guard = candidates->guard;
    size_t first = guard->marks.count;
    if (!effects_learn(guard, change))
        return errno = EACCES, -1;
    if ((reach & REACH_PARENT) && add_completed_folder(candidates, change) < 0)
        return -1;
    if (is_move(change) &&
        (reach & REACH_TREE ? candidates_add_tree(candidates, change->to) : add_moved_pointers(candidates, change)) < 0)
        return -1;
    if (add_marked(candidates, first) < 0)
        return -1;
    return guard->is_overwhelmed ? (errno = E2BIG, -1) : 0;
}

static int look_ahead(struct candidates *candidates, const struct guard_change *change, unsigned reach)
{
    struct guard *guard = candidates->guard;
    size_t mark_count = guard->marks.count;
    guard->objection = NULL;
    guard->pending = change;
    folders_forget(guard);
    int status = gather(candidates, change, reach);
    int cause = errno;
    if (guard->objection && !candidates->preview->refusal.kind &&
        !rules_unprotect(guard->setup, change->to, change->type))
        candidates->preview->refusal = (struct guard_match){ GUARD_GIT_POINTER, guard->objection, .stays = false };
    marks_truncate(&guard->marks, mark_count);
    guard->is_overwhelmed = false;
    guard->pending = NULL;
    folders_forget(guard);
    errno = cause;
    return status;
}

/* It spares the walk, where the answer is plain. */
static bool takes_away_named_path(const struct guard *guard, const struct guard_change *change,
                                  struct guard_preview *preview)
{
    const struct guard_setup *setup = guard->setup;
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        if ((rule->kind != RULE_DENY && rule->kind != RULE_PROTECT) || rule->pattern[0] ||
            !rules_names_beneath(setup, rule, change->from))
            continue;
        if (lookahead_type(guard, rule->base, "") || !lookahead_is_absent(errno)) {
            preview->refusal = rules_match(setup, rule->base, S_IFDIR);
            if (preview->refusal.kind)
                return true;
        }
    }
    return false;
}

/* On EXDEV programs copy the folder instead, and then each file is judged by itself. */
static int fail_for(const struct guard_change *change)
{
    if (errno == E2BIG)
        errno = is_move(change) ? EXDEV : EPERM;
    return -1;
}

int preview_fill(struct guard *guard, const struct guard_change *change, struct guard_preview *preview)
{
    if (is_move(change) && takes_away_named_path(guard, change, preview))
        return 0;
    unsigned reach = reach_of(guard, change);
    if (gives_settings_a_new_name(guard, change) && !rules_unprotect(guard->setup, change->to, change->type)) {
        if (root_scan_everything(guard) < 0 && (is_move(change) || errno != E2BIG))
            return errno = E2BIG, fail_for(change);
        reach = reach_of(guard, change);
    }
    if (!reach)
        return 0;
    /* What holds now must not be taken for the change's doing. */
    folders_around(guard, change->to);
    if (guard->is_overwhelmed)
        return rules_unprotect(guard->setup, change->to, change->type) ? 0 : (errno = EPERM, -1);
    AUTO(candidates_free) struct candidates candidates = candidates_begin(guard, preview);
    if (look_ahead(&candidates, change, reach) < 0)
        return preview->refusal.kind ? 0 : fail_for(change);
    return candidates_report(&candidates, change);
}
