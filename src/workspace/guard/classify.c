#include "workspace/guard/classify.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/folders.h"
#include "workspace/guard/rules.h"
#include "workspace/guard/table.h"

#include <string.h>

static struct guard_match guarded_file(const char *reason)
{
    return (struct guard_match){ reason ? GUARD_FILE : GUARD_NONE, reason, .stays = false };
}

const char *classify_in_workspace(const struct guard *guard, const char *path)
{
    const struct guard_area *root = state_root_of(guard, path);
    return root && root->kind == AREA_WORKSPACE ? path_relative(path, root->path) : NULL;
}

static const char *reason_in_table(const char *path, mode_t type)
{
    const struct table_row *row = table_find(path, type);
    return row ? row->reason : NULL;
}

static const char *reason_if_listed(const struct guard *guard, const char *path, const char *key, mode_t type)
{
    const char *rest = classify_in_workspace(guard, path);
    const char *reason = rest ? reason_in_table(fold_counterpart(path, (size_t)(rest - path), key), type) : NULL;
    return reason || !rules_hold(guard->setup, path, type) ? reason : "the deployment config lists it";
}

bool classify_leads_to_listed(const struct guard *guard, const char *path)
{
    char key[PATH_MAX];
    fold_path(path, key);
    return reason_if_listed(guard, path, key, S_IFLNK);
}

/* `rest` is what follows the mark's path: nothing, or a slash and more. */
static const char *reason_by_mark(const struct mark *mark, const char *rest, mode_t type)
{
    char alias[2 * PATH_MAX];
    switch (mark->kind) {
    case MARK_WAY:
        return !*rest && S_ISLNK(type) ? mark->text : NULL;
    case MARK_FILE:
        return !*rest ? mark->text : NULL;
    case MARK_TREE:
        return mark->text;
    case MARK_HOOKS:
        return S_ISREG(type) && (!*rest || git_names_is_sample(rest)) ? NULL : mark->text;
    case MARK_CHILDREN:
        return *rest && !strchr(rest + 1, '/') ? mark->text : NULL;
    case MARK_HOOK_NAMES:
        return *rest && git_names_is_hook(rest + 1) ? mark->text : NULL;
    case MARK_ALIAS:
        stpcpy(stpcpy(alias, mark->text), rest);
        return reason_in_table(alias, type);
    default:
        return NULL;
    }
}

static struct guard_match match_marks(const struct guard *guard, const char *key, mode_t type)
{
    struct guard_match match = { 0 };
    struct marks_cursor cursor = { .key = key };
    for (const struct mark *mark; (mark = marks_next(&guard->marks, &cursor));) {
        const char *rest = key + cursor.length;
        const char *reason = S_ISDIR(type) ? NULL : reason_by_mark(mark, rest, type);
        if (reason && match.kind != GUARD_FILE) {
            match.kind = GUARD_FILE;
            match.reason = reason;
        } else if (!*rest && mark->kind == (S_ISDIR(type) ? MARK_WAY : MARK_CONFIG)) {
            match.is_consulted = true;
            if (!match.kind)
                match =
                    (struct guard_match){ S_ISDIR(type) ? GUARD_NONE : GUARD_GIT_CONFIG,
                                          S_ISDIR(type) ? "it tells what git runs" : mark->text, .is_consulted = true };
        }
    }
    return match;
}

static bool is_stricter(const struct guard_match *match, const struct guard_match *than)
{
    return match->kind == GUARD_FILE ? than->kind != GUARD_FILE
                                     : (match->kind && !than->kind) || (!than->kind && match->is_consulted);
}

static void consider(struct finding *best, struct guard_match match, size_t anchor)
{
    bool is_consulted = best->match.is_consulted || match.is_consulted;
    if (is_stricter(&match, &best->match))
        *best = (struct finding){ match, anchor };
    best->match.is_consulted = is_consulted;
}

static struct finding refusal(const char *reason)
{
    return (struct finding){ { GUARD_PROTECTED, reason, .stays = true }, 0 };
}

struct finding classify_path(struct guard *guard, const char *path, mode_t type)
{
    char key[PATH_MAX];
    struct finding best = { rules_match(guard->setup, path, type), CLASSIFY_LISTED };
    if (best.match.kind || rules_unprotect(guard->setup, path, type))
        return best;
    const struct surroundings *around = folders_around(guard, path);
    if (guard->is_overwhelmed)
        return refusal("git's settings here name too many places to guard them all");
    if (around->is_unreadable)
        return refusal("its repository's settings or hooks cannot be read, so what git would run is not known");
    fold_path(path, key);
    bool in_part = around->parts & ~(unsigned)PART_REPOSITORIES;
    consider(&best, git_names_classify(guard, around, key, type), in_part ? around->part_length : around->git_length);
    if (!S_ISDIR(type))
        consider(&best, guarded_file(reason_if_listed(guard, path, key, type)), CLASSIFY_LISTED);
    bool is_by_name = best.match.kind;
    consider(&best, match_marks(guard, key, type), around->repository_length);
    best.match.is_indirect = best.match.kind && !is_by_name;
    return best;
}
