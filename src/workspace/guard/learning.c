#include "workspace/guard/learning.h"

#include "base/path.h"
#include "base/scope.h"
#include "workspace/guard/fold.h"

#include <string.h>

enum { MAX_FOLDERS = 4096, MAX_HARD_LINKS = 4096 };

static bool add_mark(struct guard *guard, enum mark_kind kind, const char *path, const char *text)
{
    size_t count = guard->marks.count;
    guard->is_overwhelmed |= !marks_add(&guard->marks, kind, path, text);
    return guard->marks.count > count;
}

bool learning_mark(struct guard *guard, enum mark_kind kind, const char *path, const char *text)
{
    char folder[PATH_MAX];
    if (!state_root_of(guard, path) || !add_mark(guard, kind, path, text))
        return false;
    stpcpy(folder, path);
    while (path_to_parent(folder) && state_root_of(guard, folder) && add_mark(guard, MARK_ABOVE, folder, NULL))
        continue;
    return true;
}

void learning_mark_way(struct guard *guard, const struct way *way)
{
    guard->is_overwhelmed |= way->steps.failed;
    for (size_t i = 0; i < way->steps.count; i++)
        learning_mark(guard, MARK_WAY, way->steps.items[i], "a link here would change what git or another tool obeys");
}

/* A ".git" is guarded by its name. */
void learning_mark_way_and_links(struct guard *guard, const struct way *way)
{
    learning_mark_way(guard, way);
    for (size_t i = 0; way->link_count && i < way->steps.count; i++) {
        const char *step = way->steps.items[i];
        if (S_ISLNK(lookahead_type(guard, step, "")) && !fold_is_named(step, ".git"))
            learning_mark(guard, MARK_TREE, step, "git or another tool obeys what it finds by this name");
    }
}

static void drop_missing(struct strings *list)
{
    struct stat status;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        char *folder = take_pointer(&list->items[i]);
        if (lstat(folder, &status) < 0 && lookahead_is_absent(errno))
            free(folder);
        else
            list->items[kept++] = folder;
    }
    list->count = kept;
}

void learning_list_folder(struct guard *guard, struct strings *list, const char *folder)
{
    if (guard->pending || guard->is_overwhelmed || strings_contain(list, folder))
        return;
    if (list->count == MAX_FOLDERS)
        drop_missing(list);
    bool has_room = list->count < MAX_FOLDERS;
    if (has_room)
        strings_add(list, folder);
    guard->is_overwhelmed |= !has_room || list->failed;
}

void learning_note_links(struct guard *guard, const char *path)
{
    struct stat status;
    if (guard->pending || lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink < 2)
        return;
    struct hard_link *link = guard->hard_links;
    size_t at = 0;
    while (at < guard->hard_link_count && strcmp(link[at].path, path) != 0)
        at++;
    if (at == guard->hard_link_count) {
        AUTO_FREE char *copy = at < MAX_HARD_LINKS ? strdup(path) : NULL;
        if (!copy || !array_append(&guard->hard_links, &guard->hard_link_count, sizeof(*link))) {
            guard->is_overwhelmed = true;
            return;
        }
        guard->hard_links[at].path = take_pointer(&copy);
    }
    guard->hard_links[at].device = status.st_dev;
    guard->hard_links[at].inode = status.st_ino;
}
