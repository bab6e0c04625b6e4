#include "workspace/undo/other_names.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "workspace/step/listing.h"
#include "workspace/undo/log_reader.h"

#include <fcntl.h>

enum { MAX_OPENED_FOLDERS = 256 };

struct search {
    struct model *model;
    uint8_t root;
    struct model_file **files; /* sorted by inode */
    size_t count, left;
    struct strings folders; /* in the order of the search */
    size_t searched;
    struct closed_folder {
        int fd; /* path-only */
        mode_t mode;
    } opened[MAX_OPENED_FOLDERS];
    size_t opened_count;
    bool may_open;
};

static void search_free(struct search *search)
{
    while (search->opened_count) {
        char path[DESCRIPTOR_PATH_SIZE];
        struct closed_folder *folder = &search->opened[--search->opened_count];
        chmod(descriptor_path(folder->fd, path), folder->mode & ALLPERMS);
        close(folder->fd);
    }
    free(search->files);
    strings_free(&search->folders);
}

static int compare_inodes(const void *left, const void *right)
{
    uint64_t a = (*(struct model_file *const *)left)->last.inode;
    uint64_t b = (*(struct model_file *const *)right)->last.inode;
    return (a > b) - (a < b);
}

static int compare_first_inodes(const void *left, const void *right)
{
    uint64_t a = (*(struct model_file *const *)left)->first.inode;
    uint64_t b = (*(struct model_file *const *)right)->first.inode;
    return (a > b) - (a < b);
}

static bool may_have_changed(const struct model_file *file)
{
    return file->is_written || !file_state_alike(&file->first, &file->last);
}

static bool is_wanted(const struct model_file *file, bool to_link)
{
    return !file->is_made && !model_is_folder(file) && !file->name_count && file->last.link_count &&
           (may_have_changed(file) || (to_link && file->first_entry));
}

/* One that someone has changed since is of no use for a link, and its number may be another file's by now. */
static void look_at(struct search *search, int dir, const struct dirent *found, const char *path)
{
    struct model_file *key = &(struct model_file){ .last.inode = found->d_ino };
    struct model_file **file = bsearch(&key, search->files, search->count, sizeof(struct model_file *), compare_inodes);
    struct file_state state;
    bool is_new;
    if (!file || (*file)->name_count || file_state_at(dir, found->d_name, &state) < 0 ||
        !(file_state_alike(&(*file)->last, &state) || file_state_alike(&(*file)->first, &state)))
        return;
    struct model_entry *entry = model_add_path(search->model, search->root, path, &is_new);
    if (entry && is_new && !entry->folder->is_made) {
        model_set_first(entry, *file);
        search->left--;
    }
}

/* For as long as the search lasts. */
static void open_if_closed(struct search *search, const struct location *at)
{
    char path[DESCRIPTOR_PATH_SIZE];
    struct stat status;
    if (!search->may_open || search->opened_count == MAX_OPENED_FOLDERS ||
        faccessat(at->dir, at->name, R_OK | X_OK, AT_EACCESS) == 0)
        return;
    AUTO_CLOSE int fd = open_path_only(at->dir, at->name, O_DIRECTORY | O_NOFOLLOW);
    if (fd >= 0 && fstat(fd, &status) == 0 &&
        chmod(descriptor_path(fd, path), (status.st_mode & ALLPERMS) | S_IRUSR | S_IXUSR) == 0)
        search->opened[search->opened_count++] = (struct closed_folder){ take_fd(&fd), status.st_mode };
}

static void search_folder(struct search *search, const char *folder)
{
    AUTO_LOCATION at = NO_LOCATION;
    int root = search->model->step->roots[search->root].host;
    if (locate(root, folder[0] ? folder : ".", LOCATE_BENEATH, &at) < 0)
        return;
    open_if_closed(search, &at);
    AUTO_CLOSEDIR DIR *listing = listing_open(at.dir, at.name);
    for (struct dirent *found;
         listing && search->left && search->searched < OTHER_NAMES_MAX_SEARCHED && (found = listing_next(listing));
         search->searched++) {
        char path[PATH_MAX];
        if (!text_print(path, sizeof(path), "%s%s%s", folder, folder[0] ? "/" : "", found->d_name))
            continue;
        if (found->d_type != DT_DIR)
            look_at(search, dirfd(listing), found, path);
        if (found->d_type == DT_DIR || found->d_type == DT_UNKNOWN)
            strings_add(&search->folders, path);
    }
}

static void note_missing(struct search *search)
{
    size_t changed = 0;
    for (size_t i = 0; i < search->count; i++)
        changed += !search->files[i]->name_count && may_have_changed(search->files[i]);
    search->model->lacks_names |= changed > 0;
    if (changed)
        strings_add_format(&search->model->notices,
                           "%zu files that the step changed have hard links that were not found; those keep the change",
                           changed);
    else if (search->left && search->searched >= OTHER_NAMES_MAX_SEARCHED)
        strings_add_format(&search->model->notices,
                           "%zu files come back as copies: their other hard links were not among the first %d names",
                           search->left, OTHER_NAMES_MAX_SEARCHED);
}

/* The files are still sorted by their first inodes. */
static void follow_undo(struct search *search, const char *id)
{
    AUTO_STEP undo = NO_STEP;
    if (step_open(&undo, id, STEP_UNLOCKED, NULL) < 0)
        return;
    AUTO_LOG_READER reader = log_reader_open(&undo);
    struct model_file **remade = NULL;
    for (struct log_record record; log_reader_next(&reader, &record);) {
        struct model_file *key = &(struct model_file){ .first.inode = record.state.inode };
        if (remade && record.kind == LOG_OUTCOME && file_state_alike(&(*remade)->last, &record.state))
            (*remade)->last.inode = record.state.inode;
        remade = record.kind != LOG_CREATE
                     ? NULL
                     : bsearch(&key, search->files, search->count, sizeof(struct model_file *), compare_first_inodes);
    }
}

/* The undo of a later step may have made a file anew. */
static int follow_later_undos(struct search *search, cordon_error *error)
{
    AUTO_STEP_LISTING listing = NO_STEP_LISTING;
    int status = step_listing_load(&listing, false, error);
    qsort(search->files, search->count, sizeof(struct model_file *), compare_first_inodes);
    for (size_t i = listing.count; status == 0 && i-- > 0;)
        if (listing.entries[i].kind == STEP_UNDO && listing.entries[i].began_us > search->model->step->began_us)
            follow_undo(search, listing.entries[i].id);
    return status;
}

static int search_root(struct model *model, uint8_t root, enum review_purpose purpose, cordon_error *error)
{
    AUTO(search_free) struct search search = { .model = model, .root = root, .may_open = purpose == PURPOSE_UNDO };
    for (struct model_file *file = model->files; file; file = file->next) {
        if (file->root != root || !is_wanted(file, purpose != PURPOSE_COUNT))
            continue;
        struct model_file **added = array_append(&search.files, &search.count, sizeof(struct model_file *));
        if (!added)
            return fail_memory(error);
        *added = file;
    }
    if (!(search.left = search.count))
        return 0;
    int status = follow_later_undos(&search, error);
    if (status < 0)
        return status;
    qsort(search.files, search.count, sizeof(struct model_file *), compare_inodes);
    strings_add(&search.folders, "");
    for (size_t i = 0; i < search.folders.count && search.left && search.searched < OTHER_NAMES_MAX_SEARCHED; i++)
        search_folder(&search, search.folders.items[i]);
    note_missing(&search);
    return search.folders.failed ? fail_memory(error) : 0;
}

int other_names_find(struct model *model, enum review_purpose purpose, cordon_error *error)
{
    int status = 0;
    for (size_t root = 0; status == 0 && root < COUNT_OF(model->tops); root++)
        if (model->tops[root] && !model->step->root_ids[root].only_name[0])
            status = search_root(model, (uint8_t)root, purpose, error);
    return status;
}
