#include "sandbox/learn/folding.h"

#include "sandbox/learn/places.h"
#include "sandbox/learn/yaml_text.h"

#include <fcntl.h>

/* A folder stands for its entries once this many of its own files, or of all its entries, have been used. */
enum { FOLD_FILES = 2, FOLD_BRANCHES = 4 };

static bool may_grant(const struct planner *planner, const struct host_file *file)
{
    return !file->withheld && config_allows_source(&planner->plan->config, file->path);
}

static bool may_fold(const struct planner *planner, const struct host_file *folder)
{
    return !places_is_too_wide(planner, folder->path) && !places_is_personal_folder(planner, folder->path);
}

/* The folders on the way to a grant exist without one of their own, and so does one that the command can make. */
static bool needs_look(const struct planner *planner, const struct host_file *file, const struct fold *fold)
{
    return (file->uses & FILE_LOOKED_AT) && !fold->read_count && !fold->first_written && !fold->holds_link &&
           !places_exists_by_default(planner, file->path) &&
           !((file->uses & FILE_MADE) && places_is_private(planner, file->path));
}

static void count_uses(const struct planner *planner, const struct host_file *file, struct fold *fold)
{
    mode_t mode = file->status.st_mode;
    if (file->uses & FILE_WRITTEN)
        fold->first_written = file;
    fold->holds_link |= S_ISLNK(mode) && (file->uses & FILE_LOOKED_AT);
    bool has_needs = file->uses || fold->read_count;
    if (!has_needs || !mode || S_ISLNK(mode) || !may_grant(planner, file) || places_is_too_wide(planner, file->path))
        return;
    bool is_used = (file->uses & FILE_READ) || needs_look(planner, file, fold);
    if (is_used && !(S_ISDIR(mode) && fold->read_count))
        fold->read_count++;
    if (is_used && (!fold->first_read || (file->uses & FILE_READ)))
        fold->first_read = file;
    bool has_many = fold->read_files >= FOLD_FILES || fold->read_branches >= FOLD_BRANCHES;
    fold->wants_read = is_used || (has_many && may_fold(planner, file));
}

static void add_to_parent(const struct host_file *file, const struct fold *fold, struct fold *parent)
{
    bool is_file = S_ISREG(file->status.st_mode);
    /* A name that the policy file cannot hold is granted with its folder. */
    size_t weight = fold->read_count && !yaml_text_can_hold(path_name(file->path)) ? FOLD_BRANCHES : 1;
    parent->read_count += fold->read_count;
    parent->read_files += is_file && fold->wants_read;
    parent->read_branches += fold->read_count ? weight : 0;
    parent->written_files += is_file && fold->first_written;
    parent->holds_link |= fold->holds_link;
    parent->first_read = fold->first_read ? fold->first_read : parent->first_read;
    parent->first_written = fold->first_written ? fold->first_written : parent->first_written;
}

/* Whether the write succeeds in a private folder, unless a grant to read has made that place read-only. */
static bool is_scratch(const struct planner *planner, const struct host_file *file, const struct fold *fold)
{
    const struct host_file *folder = S_ISDIR(file->status.st_mode) ? file : file->parent;
    return !fold->inherited && !fold->read_count && places_is_scratch(planner, file->path) &&
           ((folder->uses & FILE_MADE) || places_exists_by_default(planner, folder->path));
}

/* A tool that may not write somewhere with no sandbox has another place to fall back on. */
static bool can_write(const struct host_file *file)
{
    return faccessat(AT_FDCWD, (file->status.st_mode ? file : file->parent)->path, W_OK, AT_EACCESS) == 0;
}

static void choose(const struct planner *planner, const struct host_file *file, struct fold *fold)
{
    mode_t mode = file->status.st_mode ? file->status.st_mode : S_IFDIR;
    bool wants_write = (file->uses & FILE_WRITTEN) || (fold->written_files >= FOLD_FILES && may_fold(planner, file));
    if (fold->inherited == ACCESS_WRITE)
        return;
    fold->is_write_withheld = wants_write && places_is_run_unasked(planner, file->path, mode);
    if (wants_write && !fold->is_write_withheld && !S_ISLNK(mode) && may_grant(planner, file) && can_write(file) &&
        !is_scratch(planner, file, fold))
        fold->granted = ACCESS_WRITE;
    else if (fold->wants_read && !fold->inherited)
        fold->granted = ACCESS_READ;
}

struct fold *folding_choose_grants(const struct host_files *files)
{
    struct fold *folds = calloc(files->count + 1, sizeof(*folds));
    for (size_t i = files->count; folds && i-- > 1;) {
        const struct host_file *file = files->items[i];
        count_uses(&files->planner, file, &folds[i]);
        add_to_parent(file, &folds[i], &folds[file->parent->index]);
    }
    for (size_t i = 1; folds && i < files->count; i++) {
        const struct fold *parent = &folds[files->items[i]->parent->index];
        folds[i].inherited = parent->granted > parent->inherited ? parent->granted : parent->inherited;
        choose(&files->planner, files->items[i], &folds[i]);
    }
    return folds;
}
