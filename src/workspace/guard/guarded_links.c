#include "workspace/guard/guarded_links.h"

#include "base/path.h"
#include "workspace/guard/classify.h"
#include "workspace/guard/learning.h"
#include "workspace/guard/table.h"

#include <errno.h>
#include <string.h>

/* Git's configs and pointers are followed where their repository is learnt. */
bool guarded_links_follow(struct guard *guard, const char *path, char target[PATH_MAX])
{
    AUTO_WAY(way);
    if (classify_path(guard, path, S_IFLNK).match.kind != GUARD_FILE)
        return false;
    const struct guard_match whole = classify_path(guard, path, S_IFREG).match;
    const char *name = classify_in_workspace(guard, path);
    bool is_alias = name && table_find(name, S_IFLNK);
    if (!is_alias && whole.kind != GUARD_FILE)
        return false;
    stpcpy(target, path);
    path_to_parent(target);
    int status = lookahead_resolve(guard, target, path_name(path), &way);
    if (status < 0 && errno != ELOOP)
        guard->objection = "where the link leads cannot be told";
    learning_mark_way_and_links(guard, &way);
    if (status < 0 || way.is_unprotected)
        return false;
    if (whole.kind == GUARD_FILE)
        learning_mark(guard, path_within(path, way.path) ? MARK_FILE : MARK_TREE, way.path, whole.reason);
    else
        learning_mark(guard, MARK_ALIAS, way.path, name);
    learning_note_links(guard, way.path);
    stpcpy(target, way.path);
    return true;
}
