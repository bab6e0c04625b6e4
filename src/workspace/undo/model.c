#include "workspace/undo/model.h"

#include "base/scope.h"
#include "base/text.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <string.h>

enum { FIRST_BUCKET_COUNT = 256 };

static void forget_open_folder(struct model *model)
{
    model->open_folder = NULL;
    close_fd(&model->open_folder_fd);
}

void model_free(struct model *model)
{
    for (size_t i = 0; i < model->entry_count; i++)
        free(model->entries[i]);
    for (struct model_file *file; (file = model->files);) {
        model->files = file->next;
        free(file);
    }
    free(model->entries);
    free(model->buckets);
    strings_free(&model->notices);
    forget_open_folder(model);
}

struct model_file *model_add_file(struct model *model, uint8_t root, const struct file_state *state)
{
    struct model_file *file = malloc(sizeof(*file));
    if (!file)
        return NULL;
    *file = (struct model_file){ model->files, *state, *state, .root = root };
    return model->files = file;
}

void model_set_last(struct model_entry *entry, struct model_file *file)
{
    if (entry->last) {
        entry->last->name_count--;
        if (entry->last->last_entry == entry)
            entry->last->last_entry = NULL;
    }
    if ((entry->last = file)) {
        file->name_count++;
        file->last_entry = entry;
    }
}

void model_set_first(struct model_entry *entry, struct model_file *file)
{
    entry->first = file;
    if (!file->first_entry)
        file->first_entry = entry;
    model_set_last(entry, file);
}

/* The folder's address is in it, so a command cannot choose names that collide. */
static struct model_entry **bucket_of(const struct model *model, const struct model_file *folder, const char *name)
{
    uint64_t hash = (uintptr_t)folder;
    for (; *name; name++) {
        hash = (hash ^ (unsigned char)*name) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return &model->buckets[hash & (model->bucket_count - 1)];
}

struct model_entry *model_find(const struct model *model, const struct model_file *folder, const char *name)
{
    struct model_entry *entry = folder && model->buckets ? *bucket_of(model, folder, name) : NULL;
    while (entry && (entry->folder != folder || strcmp(entry->name, name) != 0))
        entry = entry->next_in_bucket;
    return entry;
}

static void put_in_bucket(struct model *model, struct model_entry *entry)
{
    struct model_entry **bucket = bucket_of(model, entry->folder, entry->name);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static bool add_buckets(struct model *model)
{
    size_t count = model->bucket_count ? 2 * model->bucket_count : FIRST_BUCKET_COUNT;
    struct model_entry **buckets = calloc(count, sizeof(struct model_entry *));
    if (!buckets)
        return false;
    free(model->buckets);
    model->buckets = buckets;
    model->bucket_count = count;
    for (size_t i = 0; i < model->entry_count; i++)
        put_in_bucket(model, model->entries[i]);
    return true;
}

static struct model_entry *add_entry(struct model *model, struct model_file *folder, const char *name)
{
    errno = E2BIG;
    if (model->entry_count == CHANGES_MAX_COUNT || (model->entry_count == model->bucket_count && !add_buckets(model)))
        return NULL;
    AUTO_FREE struct model_entry *entry = calloc(1, sizeof(*entry) + strlen(name) + 1);
    struct model_entry **listed =
        entry ? array_append(&model->entries, &model->entry_count, sizeof(struct model_entry *)) : NULL;
    if (!listed)
        return NULL;
    entry->folder = folder;
    entry->number = (uint32_t)(listed - model->entries);
    strcpy(entry->name, name);
    put_in_bucket(model, entry);
    return *listed = take_pointer(&entry);
}

static struct model_entry *add_folder_on_the_way(struct model *model, uint8_t root, struct model_file *parent,
                                                 const char *name)
{
    struct model_file *folder = model_add_file(model, root, &(struct file_state){ .mode = S_IFDIR });
    struct model_entry *entry = folder ? add_entry(model, parent, name) : NULL;
    if (!entry)
        return NULL;
    model_set_first(entry, folder);
    return entry;
}

/* The step has removed what was here, or moved it away, so someone else has made this folder. */
static bool add_unknown_folder(struct model *model, struct model_entry *entry)
{
    struct model_file *folder = model_add_file(model, entry->folder->root, &(struct file_state){ .mode = S_IFDIR });
    if (!folder)
        return false;
    folder->is_made = entry->is_disturbed = true;
    model_set_last(entry, folder);
    return true;
}

struct model_entry *model_add_path(struct model *model, uint8_t root, const char *path, bool *is_new)
{
    char copy[PATH_MAX];
    *is_new = false;
    if (!text_print(copy, sizeof(copy), "%s", path) ||
        (!model->tops[root] && !(model->tops[root] = add_folder_on_the_way(model, root, NULL, ""))))
        return NULL;
    struct model_entry *entry = model->tops[root];
    for (char *rest = path[0] ? copy : NULL; entry && rest;) {
        const char *name = strsep(&rest, "/");
        errno = EINVAL;
        if (!tree_name_is_plain(name) || (!model_is_folder(entry->last) && !add_unknown_folder(model, entry)))
            return NULL;
        struct model_file *folder = entry->last;
        if (!(entry = model_find(model, folder, name))) {
            entry = rest ? add_folder_on_the_way(model, root, folder, name) : add_entry(model, folder, name);
            *is_new = !rest;
        }
    }
    return entry;
}

uint8_t model_root_of(const struct model_entry *entry)
{
    return (entry->folder ? entry->folder : entry->first)->root;
}

static struct model_place place_of(const struct model_file *folder, enum model_view view)
{
    if (view == VIEW_PRESENT)
        return folder->present;
    bool is_first = view == VIEW_FIRST ? folder->first_entry != NULL : !folder->last_entry;
    return (struct model_place){ is_first ? folder->first_entry : folder->last_entry, NAME_OWN };
}

struct model_entry *model_parent(const struct model_entry *entry, enum model_view view)
{
    return entry->folder ? place_of(entry->folder, view).entry : NULL;
}

static const char *name_of(const struct model *model, struct model_place place, char out[NAME_MAX + 1])
{
    if (place.name == NAME_OWN)
        return place.entry->name;
    text_print(out, NAME_MAX + 1, ".cordon-%s-%u-%s", model->token, place.entry->number,
               place.name == NAME_NEW ? "new" : "old");
    return out;
}

bool model_path(const struct model *model, struct model_place place, enum model_view view, char out[PATH_MAX])
{
    char *end = out + PATH_MAX - 1;
    char *start = end;
    *end = '\0';
    for (; place.entry && place.entry->folder; place = place_of(place.entry->folder, view)) {
        char own[NAME_MAX + 1];
        const char *name = name_of(model, place, own);
        size_t length = strlen(name);
        errno = ENAMETOOLONG;
        if (length + 1 > (size_t)(start - out))
            return false;
        if (start < end)
            *--start = '/';
        memcpy(start -= length, name, length); /* NOLINT(bugprone-not-null-terminated-result): built from the end */
    }
    memmove(out, start, (size_t)(end - start) + 1);
    errno = ENOENT;
    return place.entry != NULL;
}

const char *model_label(const struct model *model, struct model_entry *entry, enum model_view view,
                        char out[2 * PATH_MAX])
{
    char path[PATH_MAX];
    if (!model_path(model, (struct model_place){ entry, NAME_OWN }, view, path))
        text_print(path, sizeof(path), ".../%s", entry->name);
    const char *label = step_label_path(model->step, model_root_of(entry), path, out);
    return memmove(out, label, strlen(label) + 1);
}

int model_locate(struct model *model, struct model_place place, struct location *at)
{
    char path[PATH_MAX];
    errno = ENOENT;
    if (!place.entry)
        return -1;
    const struct model_file *folder = place.entry->folder;
    if (folder && folder == model->open_folder) {
        location_close(at);
        text_print(at->name, sizeof(at->name), "%s", name_of(model, place, path));
        return (at->dir = fcntl(model->open_folder_fd, F_DUPFD_CLOEXEC, 0)) < 0 ? -1 : 0;
    }
    if (!model_path(model, place, VIEW_PRESENT, path) ||
        locate(model->step->roots[model_root_of(place.entry)].host, path[0] ? path : ".", LOCATE_BENEATH, at) < 0)
        return -1;
    forget_open_folder(model);
    if ((model->open_folder_fd = fcntl(at->dir, F_DUPFD_CLOEXEC, 0)) >= 0)
        model->open_folder = folder;
    return 0;
}
