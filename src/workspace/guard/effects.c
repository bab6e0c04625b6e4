#include "workspace/guard/effects.h"

#include "base/path.h"
#include "base/scope.h"
#include "workspace/guard/classify.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/folders.h"
#include "workspace/guard/guarded_links.h"

#include <string.h>

bool effects_is_consulted(struct guard *guard, const char *path, mode_t type)
{
    char name[PATH_MAX];
    fold_path(path_name(path), name);
    if (strcmp(name, ".git") == 0)
        return true;
    if (S_ISLNK(type))
        return classify_path(guard, path, type).match.kind;
    if (git_names_is_config(name) || strcmp(name, "commondir") == 0 || strcmp(name, "gitdir") == 0)
        return !S_ISDIR(type) && classify_path(guard, path, type).match.is_consulted;
    return marks_on(&guard->marks, path) & 1U << MARK_CONFIG;
}

bool effects_holds_known(const struct strings *known, const char *folder)
{
    for (size_t i = 0; i < known->count; i++)
        if (path_within(known->items[i], folder))
            return true;
    return false;
}

/* Those that move, and all if the change is on a way that one of them follows. */
static bool learn_known(struct guard *guard, const struct guard_change *change)
{
    char moved[PATH_MAX];
    bool is_readable = true;
    bool is_move = change->from && S_ISDIR(change->type);
    bool is_followed = marks_on(&guard->marks, change->to) & (1U << MARK_WAY | (is_move ? 1U << MARK_ABOVE : 0));
    bool is_shared = fold_is_named(change->to, "config");
    AUTO(strings_free) struct strings known = { 0 };
    if (is_move || is_followed || is_shared)
        strings_add_all(&known, &guard->repositories);
    for (size_t i = 0; i < known.count; i++) {
        const char *rest = is_move ? path_relative(known.items[i], change->from) : NULL;
        if (rest)
            is_readable &= path_join(moved, change->to, rest) && !(folders_facts(guard, moved) & FOLDER_UNREADABLE);
        else if (is_followed || is_shared)
            folders_facts(guard, known.items[i]);
    }
    return is_readable && !known.failed;
}

bool effects_learn(struct guard *guard, const struct guard_change *change)
{
    char target[PATH_MAX];
    bool is_readable = learn_known(guard, change) && !folders_around(guard, change->to)->is_unreadable;
    if (S_ISDIR(change->type))
        is_readable &= !(folders_facts(guard, change->to) & FOLDER_UNREADABLE);
    if (S_ISLNK(change->type))
        guarded_links_follow(guard, change->to, target);
    return is_readable;
}

static bool may_complete(const char *path)
{
    char name[PATH_MAX];
    fold_path(path_name(path), name);
    return git_names_completes(name) || strcmp(name, ".git") == 0;
}

/* What a removal unguards stays guarded, but for a git folder that is one no more. */
void effects_note(struct guard *guard, const struct guard_change *change)
{
    bool is_move = change->from && change->to && S_ISDIR(change->type);
    if (is_move || (change->from && may_complete(change->from)) || (change->to && may_complete(change->to)))
        folders_forget(guard);
    if (!change->to)
        return;
    bool matters = is_move ? effects_holds_known(&guard->repositories, change->from) ||
                                 marks_on(&guard->marks, change->to) || fold_is_named(change->to, ".git")
                           : effects_is_consulted(guard, change->to, change->type);
    if (matters) {
        folders_forget(guard);
        effects_learn(guard, change);
    } else if (S_ISDIR(change->type) && !is_move) {
        folders_note_empty(guard, change->to);
    }
    if (is_move && classify_leads_to_listed(guard, change->to))
        guard->scan_due_us = 0;
}
