#include "workspace/undo/repositories.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "workspace/stage/git_index.h"
#include "workspace/undo/indexes.h"
#include "workspace/undo/old_version.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_SEARCHED = 200 * 1000, MAX_SEARCH_DEPTH = 64 };

static struct model_place own_place(struct model_entry *entry)
{
    return (struct model_place){ entry, NAME_OWN };
}

static bool is_named(const struct model_entry *entry, const char *name)
{
    return entry && text_equal(entry->name, name);
}

static bool looks_like_repository(struct model *model, const struct model_file *folder)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSE int dir =
        model_locate(model, folder->present, &at) < 0 ? -1 : open_path_only(at.dir, at.name, O_NOFOLLOW);
    struct file_state head;
    struct file_state objects;
    return dir >= 0 && file_state_at(dir, "HEAD", &head) == 0 && head.mode &&
           file_state_at(dir, "objects", &objects) == 0 && S_ISDIR(objects.mode);
}

static bool is_repository(struct model *model, const struct model_file *folder)
{
    if (is_named(folder->first_entry, ".git") || is_named(folder->last_entry, ".git"))
        return true;
    bool is_root = folder->first_entry && !folder->first_entry->folder;
    return (is_root || model_find(model, folder, "objects") || model_find(model, folder, "refs")) &&
           looks_like_repository(model, folder);
}

/* What lies in a folder that was moved among the objects is none: it goes back with that folder. */
static void find_repository(struct model_entry *entry)
{
    struct model_file *own = entry->last && entry->last->is_repository ? entry->last : entry->first;
    bool in_objects = false;
    bool in_moved_folder = false;
    entry->repository = own && own->is_repository ? own : NULL;
    const struct model_entry *at = entry;
    for (size_t depth = 0; at && at->folder && depth < MODEL_MAX_DEPTH; depth++, at = model_parent(at, VIEW_LAST)) {
        in_objects = is_named(at, "objects") || (in_objects && !is_named(at, "refs"));
        if (at->folder->is_repository) {
            entry->repository = at->folder;
            entry->is_object = in_objects && !in_moved_folder;
        }
        const struct model_file *folder = at->folder;
        in_moved_folder |= folder->first_entry && folder->last_entry && folder->first_entry != folder->last_entry;
    }
}

static bool digest_host(struct model *model, struct model_entry *entry, uint8_t digest[SHA256_BYTES])
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSE int fd = model_locate(model, own_place(entry), &at) < 0 ? -1 : open_regular(at.dir, at.name);
    return git_index_digest_of(fd, digest);
}

/* An index that someone replaced while the step ran is gone, so nothing tells what it listed. It was saved. */
static void review_index(struct model *model, struct model_entry *entry)
{
    uint8_t first[SHA256_BYTES];
    uint8_t last[SHA256_BYTES];
    uint8_t host[SHA256_BYTES];
    char path[PATH_MAX];
    AUTO_CLOSE int old = entry->first ? old_version_open_contents(model, entry->first) : -1;
    bool has_first = git_index_digest_of(old, first);
    bool has_host = digest_host(model, entry, host);
    bool has_last = model_path(model, own_place(entry), VIEW_LAST, path) &&
                    indexes_find(model->step, model_root_of(entry), path, last);
    if (!has_last && has_host && file_state_alike(&entry->last->last, &entry->host))
        has_last = memcpy(last, host, SHA256_BYTES);
    bool is_as_first = has_first && has_host && memcmp(first, host, SHA256_BYTES) == 0;
    entry->is_refresh = has_last ? has_first && memcmp(first, last, SHA256_BYTES) == 0 : is_as_first;
    if (!entry->conflict)
        return;
    if (entry->is_refresh || is_as_first)
        entry->is_pending = false;
    if (!entry->is_pending || (has_last && has_host && !entry->is_disturbed && memcmp(last, host, SHA256_BYTES) == 0))
        entry->conflict = CONFLICT_NONE;
}

/* Git touches an object that it was about to write again, and packs loose ones at will. */
static void review_object(struct model_entry *entry)
{
    bool is_same_object = entry->first && (entry->first == entry->last ? !entry->first->is_written : !entry->last);
    if (entry->conflict && is_same_object && (entry->host.mode || entry->last))
        entry->is_pending = false;
    if (!entry->is_pending || (entry->first && !entry->last && !entry->host.mode))
        entry->conflict = CONFLICT_NONE;
}

void repositories_review(struct model *model)
{
    for (struct model_file *file = model->files; file; file = file->next)
        file->is_repository = model_is_folder(file) && is_repository(model, file);
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        find_repository(entry);
        if (entry->is_changed && entry->is_object)
            review_object(entry);
        else if (entry->is_changed && entry->repository && is_named(entry, "index") && entry->last &&
                 S_ISREG(entry->last->last.mode))
            review_index(model, entry);
    }
}

struct use_search {
    const struct model *model;
    size_t searched, depth;
};

/* Whatever makes git need an object writes a reference, a log of one, or an index. `folder` may be NULL. */
static bool has_newer_file(struct use_search *search, int dir, const char *name, const struct model_file *folder)
{
    AUTO_CLOSEDIR DIR *listing = search->depth < MAX_SEARCH_DEPTH ? listing_open(dir, name) : NULL;
    bool is_found = !listing;
    search->depth++;
    for (struct dirent *found; !is_found && (found = listing_next(listing));) {
        const struct model_entry *entry = model_find(search->model, folder, found->d_name);
        struct file_state state;
        if (++search->searched > MAX_SEARCHED || file_state_at(dirfd(listing), found->d_name, &state) < 0)
            return true;
        bool holds_objects = text_equal(found->d_name, "objects") && faccessat(dirfd(listing), "HEAD", F_OK, 0) == 0;
        if (S_ISDIR(state.mode))
            is_found =
                !holds_objects && has_newer_file(search, dirfd(listing), found->d_name, entry ? entry->present : NULL);
        else if (state.mode &&
                 !(entry && entry->is_changed && !entry->conflict && (entry->is_pending || entry->is_refresh)))
            is_found = state.modified.tv_sec > search->model->began_ms / 1000 ||
                       (state.modified.tv_sec == search->model->began_ms / 1000 &&
                        state.modified.tv_nsec / 1000000 > search->model->began_ms % 1000);
    }
    search->depth--;
    return is_found;
}

static bool is_used(struct model *model, const struct model_file *repository)
{
    AUTO_LOCATION at = NO_LOCATION;
    return model->is_cut || (model_locate(model, repository->present, &at) == 0 &&
                             has_newer_file(&(struct use_search){ .model = model }, at.dir, at.name, repository));
}

static bool removes_object(const struct model_entry *entry)
{
    return entry->is_object && entry->is_selected && entry->is_pending && !entry->first &&
           (!entry->present || entry->present->is_made);
}

/* If its objects alone stayed, git would obey the files that come back beside them, which were never judged. */
static bool became_repository(const struct model *model, const struct model_file *repository)
{
    const struct model_entry *objects = model_find(model, repository, "objects");
    return repository->is_made || (objects && objects->last && !model_is_folder(objects->first));
}

bool repositories_names_whole(const struct model_entry *entry)
{
    const struct model_file *repository = entry->repository;
    if (!repository || repository->is_made)
        return entry->present == repository;
    return entry->folder == repository && is_named(entry, "objects");
}

enum use { USE_UNKNOWN, USE_NONE, USE_FOUND };

void repositories_keep_objects(struct model *model)
{
    size_t kept = 0;
    for (size_t i = 0; i < model->entry_count; i++) {
        const struct model_entry *entry = model->entries[i];
        if (entry->repository && entry->is_selected && entry->is_pending && (entry->conflict || entry->obstacle))
            entry->repository->use = USE_FOUND;
    }
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        struct model_file *repository = entry->repository;
        if (repository && removes_object(entry) && repository->use == USE_UNKNOWN)
            repository->use = is_used(model, repository) ? USE_FOUND : USE_NONE;
    }
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        const struct model_file *repository = entry->repository;
        if (!repository || repository->use != USE_FOUND || !entry->is_selected || !entry->is_pending)
            continue;
        if (became_repository(model, repository)) {
            entry->obstacle = OBSTACLE_IN_USE;
        } else if (removes_object(entry)) {
            kept += !S_ISDIR(entry->host.mode);
            entry->is_pending = entry->is_selected = false;
        }
    }
    if (kept)
        strings_add_format(
            &model->notices,
            "%zu of git's object files stay, since the repository may need them; git gc removes the rest", kept);
}

int repositories_require_idle(struct model *model, cordon_error *error)
{
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        AUTO_LOCATION at = NO_LOCATION;
        char lock[NAME_MAX + 1];
        char label[2 * PATH_MAX];
        struct file_state state;
        if (!model_is_undone(entry) || !entry->repository || entry->is_object || !S_ISREG(entry->host.mode) ||
            !text_print(lock, sizeof(lock), "%s.lock", entry->name) ||
            model_is_undone(model_find(model, entry->folder, lock)) || model_locate(model, own_place(entry), &at) < 0)
            continue;
        if (file_state_at(at.dir, lock, &state) == 0 && state.mode)
            return fail(error, CORDON_ERROR_CONFLICT, "git is at work on the host ('%.1500s.lock')",
                        model_label(model, entry, VIEW_LAST, label));
    }
    return 0;
}

bool repositories_is_hidden(const struct model *model, const struct model_entry *entry)
{
    const struct model_file *repository = entry->repository;
    if (!repository)
        return false;
    const struct model_entry *own = repository->last_entry ? repository->last_entry : repository->first_entry;
    if (own && !own->folder)
        return !text_equal(model->step->roots[repository->root].path, model->step->workspace);
    return is_named(own, ".git");
}
