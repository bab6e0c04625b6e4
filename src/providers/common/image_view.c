#include "providers/common/image_view.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

bool image_view_keeps_variable(const char *assignment)
{
    bool names_host_file = assignment[strcspn(assignment, "=") + 1] == '/' && !text_after(assignment, "HOME=");
    return !names_host_file && !text_after(assignment, "PATH=");
}

/* `kept` holds the entries before this one that stay, and so all of its parents. */
static bool stays(const struct view *kept, const struct entry *entry)
{
    if (entry_comes_with_image(entry))
        return path_within(entry->path, "/dev") || path_within(entry->path, "/proc");
    if (entry->kind != ENTRY_HIDDEN || entry->origin == ORIGIN_DENY)
        return true;
    const struct entry *holder = view_find(kept, entry->path);
    return holder && holder->kind == ENTRY_BIND;
}

static void trim_view(struct view *view)
{
    size_t total = view->count;
    view->count = 0;
    for (size_t i = 0; i < total; i++) {
        struct entry entry = view->entries[i];
        if (stays(view, &entry)) {
            view->entries[view->count++] = entry;
        } else {
            free(entry.path);
            free(entry.source);
        }
    }
}

void image_view_trim_plan(struct plan *plan)
{
    struct strings env = { 0 };
    trim_view(&plan->view);
    strings_add(&env, "PATH=" DEFAULT_SEARCH_PATH);
    for (size_t i = 0; i < plan->env.count; i++)
        if (image_view_keeps_variable(plan->env.items[i]))
            strings_add(&env, plan->env.items[i]);
    strings_free(&plan->env);
    plan->env = env;
}
