#include "workspace/guard/newcomers.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/guarded_links.h"
#include "workspace/guard/pointers.h"
#include "workspace/guard/rules.h"

#include <string.h>

enum { MAX_ENTRIES = 250000, MAX_NEWCOMERS = 8192, MAX_WAITING_FOLDERS = 16384 };

struct newcomers newcomers_begin(struct guard *guard, struct guard_preview *preview)
{
    return (struct newcomers){ guard, preview, .budget = MAX_ENTRIES };
}

void newcomers_free(struct newcomers *newcomers)
{
    for (size_t i = 0; i < newcomers->count; i++) {
        free(newcomers->items[i].now);
        free(newcomers->items[i].then);
        free(newcomers->items[i].target);
    }
    free(newcomers->items);
    strings_free(&newcomers->folders);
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

static int add_file(struct newcomers *newcomers, const char *now, const char *then, mode_t type)
{
    struct guard *guard = newcomers->guard;
    char target[PATH_MAX];
    struct finding finding = classify_path(guard, then, type);
    if (!finding.match.kind)
        return 0;
    if (newcomers->count == MAX_NEWCOMERS)
        return errno = E2BIG, -1;
    if (S_ISLNK(type))
        guarded_links_follow(guard, then, target);
    struct newcomer *newcomer = array_append(&newcomers->items, &newcomers->count, sizeof(*newcomer));
    if (newcomer)
        *newcomer = (struct newcomer){ strdup(now), strdup(then),
                                       fold_is_named(then, ".git") ? find_target(guard, then) : NULL, type, finding };
    return newcomer && newcomer->now && newcomer->then ? 0 : (errno = ENOMEM, -1);
}

static int visit(void *context, const char *then, mode_t type)
{
    struct newcomers *newcomers = context;
    const struct guard_setup *setup = newcomers->guard->setup;
    char now[PATH_MAX];
    if (!lookahead_source(newcomers->guard, then, now))
        return errno == ENOENT ? 0 : -1;
    struct guard_match before = rules_match(setup, now, type);
    struct guard_match after = rules_match(setup, then, type);
    if (before.kind != after.kind) {
        newcomers->preview->refusal = before.kind ? before : after;
        return 0;
    }
    if (!S_ISDIR(type))
        return after.kind ? 0 : add_file(newcomers, now, then, type);
    if (newcomers->folders.count == MAX_WAITING_FOLDERS)
        return errno = E2BIG, -1;
    if (newcomers->descends)
        strings_add(&newcomers->folders, then);
    return newcomers->folders.failed ? (errno = ENOMEM, -1) : 0;
}

/* The name that the change makes is its caller's to judge. */
int newcomers_add(struct newcomers *newcomers, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (!path_join(path, folder, name))
        return -1;
    mode_t type = lookahead_type(newcomers->guard, path, "");
    if (!type)
        return lookahead_is_absent(errno) ? 0 : -1;
    newcomers->descends = false;
    return text_equal(path, newcomers->guard->pending->to) ? 0 : visit(newcomers, path, type);
}

int newcomers_add_children(struct newcomers *newcomers, const char *folder)
{
    newcomers->descends = false;
    return lookahead_list(newcomers->guard, folder, &newcomers->budget, visit, newcomers);
}

int newcomers_add_tree(struct newcomers *newcomers, const char *folder)
{
    struct strings *folders = &newcomers->folders;
    const char *to = newcomers->guard->pending->to;
    newcomers->descends = true;
    strings_add(folders, folder);
    /* No listing has it yet. */
    if (path_within(to, folder) && !text_equal(to, folder))
        strings_add(folders, to);
    while (folders->count && !folders->failed && !newcomers->preview->refusal.kind) {
        AUTO_FREE char *next = take_pointer(&folders->items[--folders->count]);
        if (lookahead_list(newcomers->guard, next, &newcomers->budget, visit, newcomers) < 0)
            return -1;
    }
    return folders->failed ? (errno = ENOMEM, -1) : 0;
}

/* To the same place, or to one that moves with it. */
static bool leads_as_before(struct guard *guard, const struct newcomer *pointer, const struct guard_change *change)
{
    char moved[PATH_MAX];
    AUTO_FREE char *target = find_target(guard, pointer->now);
    const char *rest = target ? path_relative(target, change->from) : NULL;
    return pointer->target && (text_equal(target, pointer->target) ||
                               (rest && path_join(moved, change->to, rest) && text_equal(moved, pointer->target)));
}

/* Whether the X of X/worktrees/N is what moves, or lies in it. */
static bool moves_with_repository(const struct newcomer *pointer, const struct guard_change *change)
{
    unsigned slashes = 0;
    for (const char *at = pointer->then + strlen(change->to); *at; at++)
        slashes += *at == '/';
    return slashes >= 3;
}

static bool means_the_same(struct guard *guard, const struct newcomer *file, const struct guard_change *change)
{
    const struct finding *after = &file->finding;
    const struct finding before = classify_path(guard, file->now, file->type);
    if (before.match.kind != after->match.kind && before.match.kind != GUARD_FILE)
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

int newcomers_report(const struct newcomers *newcomers, const struct guard_change *change)
{
    struct guard_preview *preview = newcomers->preview;
    for (size_t i = 0; i < newcomers->count; i++) {
        const struct newcomer *file = &newcomers->items[i];
        if (means_the_same(newcomers->guard, file, change))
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
