#include "plan/planner.h"

#include <string.h>

const char *planner_planted_link(const struct planner *planner, const struct resolution *found)
{
    const char *planted = NULL;
    for (size_t w = 0; w < planner->writable.count; w++) {
        if (path_within(found->real, planner->writable.items[w]))
            continue;
        for (size_t i = 0; !planted && i < found->links.count; i++)
            if (path_within(found->links.items[i], planner->writable.items[w]))
                planted = found->links.items[i];
    }
    return planted;
}

const char *planner_writable_link(const struct planner *planner, const struct resolution *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        for (size_t w = 0; w < planner->writable.count; w++)
            if (path_within(found->links.items[i], planner->writable.items[w]))
                return found->links.items[i];
    return NULL;
}

bool planner_may_be_tampered(const struct planner *planner, const char *real)
{
    for (size_t i = 0; i < planner->writable.count; i++)
        if (path_within(real, planner->writable.items[i]))
            return true;
    return false;
}

bool planner_shows(const struct planner *planner, const char *real)
{
    const struct entry *entry = view_find(&planner->plan->view, real);
    return entry && entry->kind == ENTRY_BIND && strcmp(entry->path, entry->source) == 0;
}

void planner_find_visible(const struct planner *planner, const char *real, bool writable_only, struct strings *paths)
{
    const struct view *view = &planner->plan->view;
    for (size_t i = 0; i < view->count; i++) {
        const struct entry *entry = &view->entries[i];
        const char *rest = entry->kind == ENTRY_BIND ? path_relative(real, entry->source) : NULL;
        char path[PATH_MAX];
        if (!rest || (writable_only && !entry->writable))
            continue;
        if (!path_join(path, entry->path, rest))
            paths->failed = true;
        else if (view_find(view, path) == entry)
            strings_add(paths, path);
    }
    planner->plan->view.failed |= paths->failed;
}

bool planner_can_write(const struct planner *planner, const char *real)
{
    AUTO(strings_free) struct strings paths = { 0 };
    planner_find_visible(planner, real, true, &paths);
    return paths.count > 0;
}

const struct entry *planner_grant_within(const struct planner *planner, const char *real, bool writable_only)
{
    const struct view *view = &planner->plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_BIND && entry->origin >= ORIGIN_GIT && entry->origin <= ORIGIN_MOUNT &&
            (entry->writable || !writable_only) && path_within(entry->source, real))
            return entry;
    return NULL;
}

bool planner_grant_contains(const struct planner *planner, const char *real)
{
    const struct view *view = &planner->plan->view;
    for (size_t i = 0; i < view->count; i++)
        if (view->entries[i].kind == ENTRY_BIND && view->entries[i].origin >= ORIGIN_GIT &&
            path_within(real, view->entries[i].source))
            return true;
    return false;
}

const char *planner_name_in_home(const struct planner *planner, const char *path)
{
    return planner->host_home[0] ? path_relative(path, planner->host_home) : NULL;
}
