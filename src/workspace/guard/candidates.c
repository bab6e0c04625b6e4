#include "workspace/guard/candidates.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/guarded_links.h"
#include "workspace/guard/pointers.h"
#include "workspace/guard/rules.h"

#include <string.h>

enum { MAX_ENTRIES = 250000, MAX_CANDIDATES = 8192, MAX_WAITING_FOLDERS = 16384 };

struct candidates candidates_begin(struct guard *guard, struct guard_preview *preview)
{
    return (struct candidates){ guard, preview, .budget = MAX_ENTRIES };
}

void candidates_free(struct candidates *candidates)
{
    for (size_t i = 0; i < candidates->count; i++) {
        free(candidates->items[i].now);
        free(candidates->items[i].then);
        free(candidates->items[i].target);
    }
    free(candidates->items);
    strings_free(&candidates->folders);
}

/* Allocates. NULL if it leads nowhere. */
static char *find_target(const struct guard *guard, const char *pointer)
{
    char folder[PATH_MAX];
    AUTO_WAY(way);
    stpcpy(folder, pointer);
    path_to_parent(folder);
    return pointers_follow(guard, folder, path_name(pointer), &way) > 0 ? strdup(way.path) : NULL;
}

static int add_file(struct candidates *candidates, const char *now, const char *then, mode_t type)
{
    struct guard *guard = candidates->guard;
    char target[PATH_MAX];
    struct finding finding = classify_path(guard, then, type);
    if (!finding.match.kind)
        return 0;
    if (candidates->count == MAX_CANDIDATES)
        return errno = E2BIG, -1;
    if (S_ISLNK(type))
        guarded_links_follow(guard, then, target);
    struct candidate *candidate = array_append(&candidates->items, &candidates->count, sizeof(*candidate));
    if (candidate)
        *candidate = (struct candidate){ strdup(now), strdup(then),
                                         fold_is_named(then, ".git") ? find_target(guard, then) : NULL, type, finding };
    return candidate && candidate->now && candidate->then ? 0 : (errno = ENOMEM, -1);
}

static int visit(void *context, const char *then, mode_t type)
{
    struct candidates *candidates = context;
    const struct guard_setup *setup = candidates->guard->setup;
    char now[PATH_MAX];
    if (!lookahead_source(candidates->guard, then, now))
        return errno == ENOENT ? 0 : -1;
    struct guard_match before = rules_match(setup, now, type);
    struct guard_match after = rules_match(setup, then, type);
    if (before.kind != after.kind) {
        candidates->preview->refusal = before.kind ? before : after;
        return 0;
    }
    if (!S_ISDIR(type))
        return after.kind ? 0 : add_file(candidates, now, then, type);
    if (candidates->folders.count == MAX_WAITING_FOLDERS)
        return errno = E2BIG, -1;
    if (candidates->descends)
        strings_add(&candidates->folders, then);
    return candidates->folders.failed ? (errno = ENOMEM, -1) : 0;
}

/* The name that the change makes is its caller's to judge. */
int candidates_add(struct candidates *candidates, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (!path_join(path, folder, name))
        return -1;
    mode_t type = lookahead_type(candidates->guard, path, "");
    if (!type)
        return lookahead_is_absent(errno) ? 0 : -1;
    candidates->descends = false;
    return text_equal(path, candidates->guard->pending->to) ? 0 : visit(candidates, path, type);
}

int candidates_add_children(struct candidates *candidates, const char *folder)
{
    candidates->descends = false;
    return lookahead_list(candidates->guard, folder, &candidates->budget, visit, candidates);
}

int candidates_add_tree(struct candidates *candidates, const char *folder)
{
    struct strings *folders = &candidates->folders;
    const char *to = candidates->guard->pending->to;
    candidates->descends = true;
    strings_add(folders, folder);
    /* No listing has it yet. */
    if (path_within(to, folder) && !text_equal(to, folder))
        strings_add(folders, to);
    while (folders->count && !folders->failed && !candidates->preview->refusal.kind) {
        AUTO_FREE char *next = take_pointer(&folders->items[--folders->count]);
        if (lookahead_list(candidates->guard, next, &candidates->budget, visit, candidates) < 0)
            return -1;
    }
    return folders->failed ? (errno = ENOMEM, -1) : 0;
}

/* To the same place, or to one that moves with it. */
static bool leads_as_before(struct guard *guard, const struct candidate *pointer, const struct guard_change *change)
{
    char moved[PATH_MAX];
    AUTO_FREE char *target = find_target(guard, pointer->now);
    const char *rest = target ? path_relative(target, change->from) : NULL;
    return pointer->target && (text_equal(target, pointer->target) ||
                               (rest && path_join(moved, change->to, rest) && text_equal(moved, pointer->target)));
}

/* Whether the X of X/worktrees/N is what moves, or lies in it. */
static bool moves_with_repository(const struct candidate *pointer, const struct guard_change *change)
{
    unsigned slashes = 0;
    for (const char *at = pointer->then + strlen(change->to); *at; at++)
        slashes += *at == '/';
    return slashes >= 3;
}

static bool means_the_same(struct guard *guard, const struct candidate *file, const struct guard_change *change)
{
    const struct finding *after = &file->finding;
    const struct finding before = classify_path(guard, file->now, file->type);
    if ((before.match.kind != after->match.kind && before.match.kind != GUARD_FILE) ||
        (before.match.is_indirect && !after->match.is_indirect))
        return false;
    if (text_equal(file->now, file->then))
        return true;
    if (after->match.kind == GUARD_GIT_POINTER && fold_is_named(file->then, ".git"))
        return leads_as_before(guard, file, change);
    if (after->match.kind == GUARD_GIT_POINTER && after->match.is_consulted)
        return moves_with_repository(file, change);
    if (after->anchor == CLASSIFY_LISTED)
        return before.anchor == CLASSIFY_LISTED && !classify_leads_to_listed(guard, change->to);
    return before.match.kind == after->match.kind && after->anchor >= strlen(change->to);
}

int candidates_report(const struct candidates *candidates, const struct guard_change *change)
{
    struct guard_preview *preview = candidates->preview;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *file = &candidates->items[i];
        if (means_the_same(candidates->guard, file, change))
            continue;
        strings_add(&preview->paths, file->now);
        strings_add(&preview->paths, file->then);
        struct guard_match *match =
            preview->paths.failed ? NULL : array_append(&preview->matches, &preview->count, sizeof(*match));
        if (!match)
            return errno = ENOMEM, -1;
        *match = file->finding.match;
    }
    return 0;
}
