#include "workspace/undo/presence.h"

#include "workspace/undo/old_version.h"

#include <errno.h>

enum search { SEARCH_NOT_BEGUN, SEARCH_BEGUN, SEARCH_DONE };

struct finder {
    struct model *model;
    size_t depth;
    struct model_entry *failed;
    int cause;
};

bool presence_is_alike(const struct file_state *logged, const struct file_state *host)
{
    if (file_mode_to_commit(logged->mode) != file_mode_to_commit(host->mode))
        return false;
    return !(S_ISREG(host->mode) || S_ISLNK(host->mode)) ||
           (logged->size_bytes == host->size_bytes && file_time_compare(logged->modified, host->modified) == 0);
}

static void find_folder(struct finder *finder, struct model_file *folder);

/* Nothing is in a folder that is nowhere, or whose place depends on this very entry. */
static const struct file_state *look_at(struct finder *finder, struct model_entry *entry)
{
    AUTO_LOCATION at = NO_LOCATION;
    if (entry->is_looked_at)
        return &entry->host;
    if (entry->folder)
        find_folder(finder, entry->folder);
    if (entry->folder && entry->folder->search != SEARCH_DONE)
        return &entry->host;
    entry->is_looked_at = true;
    if (model_locate(finder->model, (struct model_place){ entry, NAME_OWN }, &at) == 0 &&
        file_state_at(at.dir, at.name, &entry->host) == 0)
        return &entry->host;
    if ((entry->is_unseen = errno == EACCES) && entry->last)
        entry->host = entry->last->last;
    if (errno != EACCES && errno != ENOENT && errno != ENOTDIR) {
        finder->failed = entry;
        finder->cause = errno;
    }
    return &entry->host;
}

static bool has_folder(struct finder *finder, struct model_entry *entry)
{
    return entry && S_ISDIR(look_at(finder, entry)->mode) && !entry->present;
}

static bool has_inode(struct finder *finder, struct model_entry *entry, const struct model_file *folder)
{
    return has_folder(finder, entry) && folder->last.inode && entry->host.inode == folder->last.inode;
}

/* Whether the folder that the step moved away from here is back. */
static bool has_first_folder(struct finder *finder, struct model_entry *entry)
{
    const struct model_file *first = entry->first;
    return first != entry->last && model_is_folder(first) && first->last_entry && has_inode(finder, entry, first);
}

static struct model_entry *choose_place(struct finder *finder, const struct model_file *folder)
{
    struct model_entry *first = folder->first_entry;
    struct model_entry *last = folder->last_entry;
    if (last && first != last && !has_inode(finder, last, folder) && has_inode(finder, first, folder))
        return first;
    if (has_folder(finder, last) && !has_first_folder(finder, last))
        return last;
    if (first && first != last && model_is_folder(first->last))
        find_folder(finder, first->last);
    return has_folder(finder, first) ? first : NULL;
}

static void find_folder(struct finder *finder, struct model_file *folder)
{
    if (folder->search != SEARCH_NOT_BEGUN || finder->depth == MODEL_MAX_DEPTH)
        return;
    folder->search = SEARCH_BEGUN;
    finder->depth++;
    if ((folder->present.entry = choose_place(finder, folder)))
        folder->present.entry->present = folder;
    finder->depth--;
    folder->search = SEARCH_DONE;
}

static bool has_type_of(const struct model_entry *entry, const struct model_file *file)
{
    return file && (file->first.mode & S_IFMT) == (entry->host.mode & S_IFMT);
}

/* Where both would fit, the inode tells, and for a file that has been made anew, the contents. */
static bool has_first_file(struct model *model, struct model_entry *entry)
{
    const struct model_file *first = entry->first;
    const struct file_state *host = &entry->host;
    if (!has_type_of(entry, first) || entry->is_unseen || !presence_is_alike(&first->first, host))
        return false;
    bool may_be_last = has_type_of(entry, entry->last) && presence_is_alike(&entry->last->last, host);
    if (may_be_last &&
        (host->inode == entry->last->last.inode || file_time_compare(host->modified, first->first.modified)))
        return false;
    enum likeness likeness = first->saved ? old_version_compare(model, first, entry) : LIKENESS_UNKNOWN;
    return likeness == LIKENESS_UNKNOWN ? !may_be_last || host->inode == first->first.inode : likeness == LIKENESS_SAME;
}

/* What the step left open is the step's until its last sign of life. */
static void settle(const struct model *model, struct model_file *file, const struct file_state *host)
{
    int64_t modified_s = host->modified.tv_sec < host->changed.tv_sec ? host->modified.tv_sec : host->changed.tv_sec;
    long nanoseconds = modified_s == host->modified.tv_sec ? host->modified.tv_nsec : host->changed.tv_nsec;
    if (file->is_open && host->inode == file->last.inode &&
        (modified_s < 0 || modified_s * 1000 + nanoseconds / 1000000 <= model->last_sign_ms))
        file->last = *host;
}

static void find_file(struct model *model, struct model_entry *entry)
{
    if (entry->first != entry->last && has_first_file(model, entry))
        entry->present = entry->first;
    else if (has_type_of(entry, entry->last))
        entry->present = entry->last;
    struct model_file *file = entry->present;
    if (!file)
        return;
    if (file == entry->last)
        settle(model, file, &entry->host);
    /* Of several names, the best is one that is as the step left it. */
    const struct model_entry *known = file->present.entry;
    if (!known || (file == entry->last && (known->last != file || !presence_is_alike(&file->last, &known->host))))
        file->present.entry = entry;
}

int presence_find(struct model *model, cordon_error *error)
{
    struct finder finder = { .model = model };
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        if (model_is_folder(entry->last))
            find_folder(&finder, entry->last);
        if (model_is_folder(entry->first))
            find_folder(&finder, entry->first);
        if ((entry->first || entry->last) && look_at(&finder, entry)->mode && !S_ISDIR(entry->host.mode))
            find_file(model, entry);
    }
    for (size_t i = 0; i < model->entry_count; i++)
        if (model_is_folder(model->entries[i]->last) && model->entries[i]->last->present.entry == model->entries[i])
            settle(model, model->entries[i]->last, &model->entries[i]->host);
    char label[2 * PATH_MAX];
    const char *failed = finder.failed ? model_label(model, finder.failed, VIEW_LAST, label) : NULL;
    errno = finder.cause;
    return failed ? fail_errno(error, "look at '%.1500s'", failed) : 0;
}
