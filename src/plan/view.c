#include "plan/view.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/system_layout.h"

#include <string.h>

const char *origin_name(enum origin origin)
{
    static const char *const names[] = {
        [ORIGIN_SYSTEM] = "system",       [ORIGIN_TOOLCHAIN] = "toolchain",   [ORIGIN_PRIVATE] = "private",
        [ORIGIN_GENERATED] = "generated", [ORIGIN_DEVICE] = "device",         [ORIGIN_PIN] = "pinned",
        [ORIGIN_GIT] = "repository",      [ORIGIN_WORKSPACE] = "workspace",   [ORIGIN_WRITE] = "write",
        [ORIGIN_READ] = "read",           [ORIGIN_MOUNT] = "mount",           [ORIGIN_PROTECT] = "protect",
        [ORIGIN_CORDON] = "cordon",       [ORIGIN_CREDENTIAL] = "credential", [ORIGIN_DENY] = "deny",
        [ORIGIN_PARENT] = "parent",       [ORIGIN_CACHE] = "cache",           [ORIGIN_SOCKET] = "socket",
    };
    return names[origin];
}

static void entry_free(struct entry *entry)
{
    free(entry->path);
    free(entry->source);
}

/* Of two grants for one path from one origin, the narrower wins, so that their order does not matter. */
static bool outranks(const struct entry *a, const struct entry *b)
{
    if ((a->kind == ENTRY_LINK) != (b->kind == ENTRY_LINK))
        return b->kind == ENTRY_LINK;
    return a->origin != b->origin ? a->origin > b->origin : b->writable && !a->writable;
}

static struct entry *place_for(struct view *view, const struct entry *entry)
{
    for (size_t i = 0; i < view->count; i++)
        if (strcmp(view->entries[i].path, entry->path) == 0)
            return outranks(entry, &view->entries[i]) ? &view->entries[i] : NULL;
    struct entry *place =
        view->count < VIEW_MAX_ENTRIES ? array_append(&view->entries, &view->count, sizeof(*place)) : NULL;
    view->failed |= !place;
    return place;
}

void view_add(struct view *view, struct entry entry, const struct stat *status)
{
    AUTO_FREE char *path = strdup(entry.path);
    AUTO_FREE char *source = entry.source ? strdup(entry.source) : NULL;
    if (!path || (entry.source && !source)) {
        view->failed = true;
        return;
    }
    struct entry *place = place_for(view, &entry);
    if (!place)
        return;
    entry_free(place);
    *place = entry;
    place->path = take_pointer(&path);
    place->source = take_pointer(&source);
    if (status) {
        place->mode = status->st_mode;
        place->uid = status->st_uid;
        place->gid = status->st_gid;
        place->device = status->st_dev;
        place->inode = status->st_ino;
    }
}

void view_remove(struct view *view, struct entry *entry)
{
    entry_free(entry);
    memmove(entry, entry + 1, (size_t)(view->entries + --view->count - entry) * sizeof(*entry));
}

static const struct entry *find_above(const struct view *view, const char *path, const struct entry *except)
{
    const struct entry *best = NULL;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if ((entry->path[1] == path[1] || !entry->path[1]) && entry != except && entry->kind != ENTRY_LINK &&
            path_within(path, entry->path) && (!best || strlen(entry->path) > strlen(best->path)))
            best = entry;
    return best;
}

const struct entry *view_find(const struct view *view, const char *path)
{
    return view->count ? find_above(view, path, NULL) : NULL;
}

const struct entry *view_parent(const struct view *view, const struct entry *entry)
{
    return view->count ? find_above(view, entry->path, entry) : NULL;
}

const struct entry *view_mounted_parent(const struct view *view, const struct entry *entry)
{
    do
        entry = view_parent(view, entry);
    while (entry && entry->idle);
    return entry;
}

bool view_has_caches(const struct view *view)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->cache)
            return true;
    return false;
}

struct entry *view_home_to_keep(struct view *view)
{
    for (struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->is_home_to_keep)
            return entry;
    return NULL;
}

bool entry_is_kept(const struct entry *entry)
{
    return entry && (entry->is_home_to_keep || entry->is_volume) && entry->source;
}

bool entry_source_of(const struct entry *entry, const char *path, char out[PATH_MAX])
{
    const char *rest = path_relative(path, entry->path);
    return entry->kind == ENTRY_BIND && rest && path_join(out, entry->source, rest);
}

bool entry_comes_with_image(const struct entry *entry)
{
    if (entry->origin == ORIGIN_PRIVATE)
        return entry->kind != ENTRY_PRIVATE &&
               (path_within(entry->path, system_layout.device_folder) || system_layout_is_process_path(entry->path));
    if (entry->origin == ORIGIN_GENERATED)
        return !entry->writable;
    return entry->cache || entry->origin == ORIGIN_SYSTEM || entry->origin == ORIGIN_TOOLCHAIN;
}

static bool is_superfluous(const struct entry *entry, const struct entry *parent)
{
    /* A pin is writable, and would open a folder within one that was protected afterwards. */
    if (entry->origin == ORIGIN_PIN)
        return !parent || parent->kind != ENTRY_BIND || !parent->writable;
    if (!parent || parent->kind == ENTRY_FOLDER)
        return false;
    if (entry->kind == ENTRY_LINK)
        return parent->kind == ENTRY_BIND;
    /* What Cordon shows unasked never overrides a rule: not a denial, and not a grant to write. */
    bool unasked = entry->kind == ENTRY_BIND && (entry->origin == ORIGIN_SYSTEM || entry->origin == ORIGIN_TOOLCHAIN);
    if (unasked && !entry->covers_lower_layer)
        return parent->kind == ENTRY_HIDDEN || (parent->kind == ENTRY_BIND && parent->as_caller >= entry->as_caller);
    /* The private home has a ~/.ssh of its own. */
    if (parent->idle && parent->origin == ORIGIN_CREDENTIAL && entry->kind == ENTRY_FILE && entry->writable)
        return false;
    return parent->kind == ENTRY_HIDDEN && entry->kind != ENTRY_HIDDEN &&
           (entry->origin == ORIGIN_GIT || entry->origin == ORIGIN_PROTECT || entry->origin == ORIGIN_CORDON ||
            entry->origin == ORIGIN_GENERATED);
}

static bool is_inherited(const struct entry *entry, const struct entry *parent)
{
    char shown[PATH_MAX];
    return entry->kind == ENTRY_BIND && !entry->cache && parent && !parent->copy_on_write &&
           entry_source_of(parent, entry->path, shown) && strcmp(shown, entry->source) == 0 &&
           parent->writable >= entry->writable && parent->as_caller == entry->as_caller && !S_ISCHR(entry->mode) &&
           !S_ISBLK(entry->mode);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->path, ((const struct entry *)b)->path);
}

void view_normalize(struct view *view)
{
    size_t total = view->count;
    if (total)
        qsort(view->entries, total, sizeof(*view->entries), by_path);
    view->count = 0;
    for (size_t i = 0; i < total; i++) {
        struct entry entry = view->entries[i];
        const struct entry *parent = view_find(view, entry.path);
        if (is_superfluous(&entry, parent)) {
            entry_free(&entry);
            continue;
        }
        entry.idle = entry.kind == ENTRY_HIDDEN && (!parent || parent->kind != ENTRY_BIND);
        entry.inherited = is_inherited(&entry, parent);
        view->entries[view->count++] = entry;
    }
}

void view_free(struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        entry_free(&view->entries[i]);
    free(view->entries);
    *view = (struct view){ 0 };
}
