#include "sandbox/unsaved/unsaved_places.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

/* `relative` starts from `folder`, a path inside. */
static void add(struct unsaved_places *places, enum unsaved_kind kind, const char *folder, const char *relative,
                const char *name)
{
    char *path = text_format("%s%s%s", folder, relative[0] ? "/" : "", relative);
    struct unsaved_place *place = path ? array_append(&places->items, &places->count, sizeof(*place)) : NULL;
    if (place)
        *place = (struct unsaved_place){ kind, path, name };
    else
        free(path);
    places->failed |= !place;
}

/* Without mounts, a private folder is at another path, and holds links in their place. */
static bool has_mounts(const struct instance *instance)
{
    return instance->offer.capabilities & CAN(PRIVATE_MOUNTS);
}

/* One that a broker holds by its name loses nothing. */
static bool is_granted_file(const struct instance *instance, const struct entry *entry)
{
    if (entry->kind != ENTRY_BIND || !entry->writable || !S_ISREG(entry->mode) || entry->inherited)
        return false;
    const struct guard_area *area = guard_setup_find_area(&instance->guest.setup.guard, entry->path);
    return !area || area->kind != AREA_FILE || !has_mounts(instance);
}

/* Adds what Cordon itself has put into a private folder, which is at `inside`. */
static void add_contents(const struct instance *instance, const struct entry *folder, const char *inside,
                         struct unsaved_places *places)
{
    const struct view *view = &instance->plan->view;
    for (const struct entry *entry = folder + 1; entry < view->entries + view->count; entry++) {
        const char *relative = path_relative(entry->path, folder->path);
        if (!relative || entry->idle || view_mounted_parent(view, entry) != folder ||
            (instance->guest.own_root && entry_comes_with_image(entry)))
            continue;
        bool is_mount = has_mounts(instance) && entry->kind != ENTRY_LINK && entry->kind != ENTRY_FILE;
        enum unsaved_kind kind = is_granted_file(instance, entry) ? UNSAVED_GRANTED_FILE
                                 : is_mount                       ? UNSAVED_IGNORED
                                                                  : UNSAVED_INITIAL_FILE;
        add(places, kind, inside, relative, entry->path);
    }
}

static void add_home(const struct instance *instance, const struct entry *home, struct unsaved_places *places)
{
    const char *moved = has_mounts(instance) ? NULL : strings_value(&instance->guest.env, "HOME");
    const char *inside = moved ? moved : home->path;
    add(places, UNSAVED_HOME, inside, "", home->path);
    add(places, UNSAVED_IGNORED, inside, HOME_GO_CACHE, NULL);
    add_contents(instance, home, inside, places);
    /* A tool's folder stays writable even when the workspace is in it. */
    char parent[PATH_MAX];
    text_print(parent, sizeof(parent), "%s", instance->plan->workspace);
    const char *relative = path_to_parent(parent) ? path_relative(parent, home->path) : NULL;
    if (relative && relative[0] == '.')
        add(places, UNSAVED_BESIDE_WORKSPACE, inside, relative, NULL);
}

static void add_workspace(const struct instance *instance, const struct entry *workspace, struct unsaved_places *places)
{
    const char *inside = has_mounts(instance) ? workspace->path : instance->guest.cwd;
    if (!inside)
        return;
    add(places, UNSAVED_WORKSPACE, inside, "", workspace->path);
    add_contents(instance, workspace, inside, places);
}

static bool has_place(const struct unsaved_places *places, const struct entry *entry)
{
    for (size_t i = 0; i < places->count; i++)
        if (places->items[i].name == entry->path)
            return true;
    return false;
}

void unsaved_places_find(const struct instance *instance, struct unsaved_places *places)
{
    const struct plan *plan = instance->plan;
    /* Whoever asks for an empty workspace asks for a sandbox whose files end with it. */
    bool expects_files = !plan->policy->empty_workspace && (instance->offer.capabilities & CAN(PRIVATE_TEMP));
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        bool is_private = expects_files && entry->kind == ENTRY_PRIVATE && !(entry->mode & S_ISVTX) &&
                          !entry_is_kept(entry) && entry->origin != ORIGIN_SYSTEM;
        if (is_private && entry->origin == ORIGIN_PRIVATE)
            add_home(instance, entry, places);
        else if (is_private && !plan->policy->home && entry->origin == ORIGIN_WORKSPACE)
            add_workspace(instance, entry, places);
        else if (is_granted_file(instance, entry) && has_mounts(instance) && !has_place(places, entry))
            add(places, UNSAVED_GRANTED_FILE, entry->path, "", entry->path);
    }
}

void unsaved_places_free(struct unsaved_places *places)
{
    for (size_t i = 0; i < places->count; i++)
        free(places->items[i].path);
    free(places->items);
}
