#include "providers/native/cache_overlays.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/overlay.h"
#include "os/places.h"
#include "store/cache_omissions.h"
#include "store/receipt/digest.h"

#include <fcntl.h>
#include <string.h>

#define SHARED_LAYER "shared"

/* A cache, and the folder above it that would be its layer in the shared overlay. */
struct member {
    const struct entry *entry;
    char *folder;
    bool is_shared;
};

struct members {
    struct member items[CACHE_MAX_OVERLAYS];
    size_t count;
};

static void members_free(struct members *members)
{
    for (size_t i = 0; i < members->count; i++)
        free(members->items[i].folder);
}

static int list_members(const struct view *view, struct members *members, cordon_error *error)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        if (!entry->cache)
            continue;
        if (members->count == CACHE_MAX_OVERLAYS)
            return fail(error, CORDON_ERROR_LIMIT, "there are more than %d caches", CACHE_MAX_OVERLAYS);
        char *folder = strdup(entry->source);
        if (!folder)
            return fail_memory(error);
        members->items[members->count++] = (struct member){ entry, folder, path_to_parent(folder) };
    }
    return 0;
}

/* No layer may lie within another, and neither may the upper ones in the state folder. */
static void choose_folders(struct members *members)
{
    char state[PATH_MAX];
    char real[PATH_MAX];
    const char *layers = place_state(state, NULL) == 0 && realpath(state, real) ? real : "/";
    struct member *end = members->items + members->count;
    for (struct member *member = members->items; member < end; member++)
        member->is_shared &= member->folder[1] && !path_within(layers, member->folder);
    for (struct member *member = members->items; member < end; member++)
        for (const struct member *other = members->items; other < end; other++)
            if (other->is_shared && path_within(member->folder, other->folder))
                member->folder[strlen(other->folder)] = '\0';
}

static void part_from_mounts(struct members *members)
{
    const char *folders[CACHE_MAX_OVERLAYS];
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].is_shared)
            folders[count++] = members->items[i].folder;
    if (!count || !overlay_lower_has_mounts(folders, count))
        return;
    for (struct member *member = members->items; member < members->items + members->count; member++)
        member->is_shared &= !overlay_lower_has_mounts((const char *[]){ member->folder }, 1);
}

static bool is_first_in_folder(const struct members *members, const struct member *member)
{
    for (const struct member *other = members->items; other < member; other++)
        if (other->is_shared && text_equal(other->folder, member->folder))
            return false;
    return true;
}

/* The overlay would merge the two. One that is made later does no harm, since a bind holds what it has found. */
static bool has_namesake(const struct members *members, const struct member *member)
{
    const char *name = path_relative(member->entry->source, member->folder);
    for (const struct member *other = members->items; other < members->items + members->count; other++) {
        char path[PATH_MAX];
        struct stat status;
        if (!other->is_shared || text_equal(other->folder, member->folder) || !is_first_in_folder(members, other))
            continue;
        if (!text_print(path, sizeof(path), "%s/%.*s", other->folder, (int)strcspn(name, "/"), name) ||
            lstat(path, &status) == 0 || errno != ENOENT)
            return true;
    }
    return false;
}

static bool add_lower(struct cache_overlays *caches, const char *path, size_t overlay)
{
    for (size_t i = 0; i < caches->lower_count; i++)
        if (caches->lowers[i].overlay == overlay && text_equal(caches->lowers[i].path, path))
            return true;
    struct cache_lower *lower = array_append(&caches->lowers, &caches->lower_count, sizeof(*lower));
    if (lower)
        *lower = (struct cache_lower){ strdup(path), overlay, -1 };
    return lower && lower->path;
}

static struct cache_overlay *overlay_for(struct cache_overlays *caches, const struct member *member)
{
    char name[DIGEST_TEXT_SIZE] = SHARED_LAYER;
    if (!member->is_shared)
        digest_text_of(member->entry->source, strlen(member->entry->source), name);
    name[CACHE_LAYER_NAME_SIZE - 1] = '\0';
    for (size_t i = 0; i < caches->overlay_count; i++)
        if (text_equal(caches->overlays[i].name, name))
            return &caches->overlays[i];
    struct cache_overlay *overlay = array_append(&caches->overlays, &caches->overlay_count, sizeof(*overlay));
    if (overlay)
        memcpy(overlay->name, name, sizeof(overlay->name));
    return overlay;
}

static int add_member(struct cache_overlays *caches, const struct member *member, cordon_error *error)
{
    const struct entry *entry = member->entry;
    const char *top = member->is_shared ? member->folder : entry->source;
    struct cache_overlay *overlay = overlay_for(caches, member);
    struct cache_bind *bind = overlay ? array_append(&caches->binds, &caches->bind_count, sizeof(*bind)) : NULL;
    if (!bind)
        return fail_memory(error);
    *bind = (struct cache_bind){ (size_t)(entry - caches->view->entries), (size_t)(overlay - caches->overlays),
                                 member->is_shared ? path_relative(entry->source, top) : "." };
    AUTO(strings_free) struct strings omitted = { 0 };
    int status = cache_omissions_find(entry->cache, entry->source, &omitted, error);
    for (size_t i = 0; i < omitted.count; i++)
        strings_add_format(&overlay->omitted, "%s/%s", bind->path, omitted.items[i]);
    return status == 0 && (overlay->omitted.failed || !add_lower(caches, top, bind->overlay)) ? fail_memory(error)
                                                                                              : status;
}

int cache_overlays_prepare(struct cache_overlays *caches, const struct instance *instance, cordon_error *error)
{
    AUTO(members_free) struct members members = { .count = 0 };
    *caches =
        (struct cache_overlays){ &instance->plan->view, .layers = instance->local.cache_layers, .layers_tree = -1 };
    int status = list_members(caches->view, &members, error);
    if (status < 0 || !members.count)
        return status;
    choose_folders(&members);
    part_from_mounts(&members);
    for (struct member *member = members.items; member < members.items + members.count; member++)
        member->is_shared = member->is_shared && !has_namesake(&members, member);
    for (size_t i = 0; status == 0 && i < members.count; i++)
        status = add_member(caches, &members.items[i], error);
    return status;
}

void cache_overlays_free(struct cache_overlays *caches)
{
    for (size_t i = 0; i < caches->lower_count; i++) {
        free(caches->lowers[i].path);
        close_fd(&caches->lowers[i].tree);
    }
    for (size_t i = 0; i < caches->overlay_count; i++)
        strings_free(&caches->overlays[i].omitted);
    free(caches->lowers);
    free(caches->overlays);
    free(caches->binds);
    close_fd(&caches->layers_tree);
}
