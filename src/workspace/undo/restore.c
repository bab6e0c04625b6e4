#include "workspace/undo/restore.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/filesystem.h"
#include "workspace/journal/interrupt.h"
#include "workspace/journal/replacement.h"
#include "workspace/undo/rebuild.h"

#include <fcntl.h>
#include <stdio.h>

struct ranked_entry {
    struct model_entry *entry;
    size_t rank;
};

struct restore {
    struct writer *writer;
    struct model *model;
    struct replacement_builder held;
    struct ranked_entry *order; /* room for all entries */
    bool must_save_all;         /* some of the step stays, so what it made may be the only copy of something */
};

static struct model_place own_place(struct model_entry *entry)
{
    return (struct model_place){ entry, NAME_OWN };
}

static int set_mode(struct restore *restore, struct model_place place, mode_t mode)
{
    AUTO_WRITER_CHANGE change = WRITER_CHANGE(LOG_ATTRIBUTES, place);
    return writer_begin(restore->writer, &change) < 0
               ? -1
               : writer_end(restore->writer, &change, rebuild_mode(&change.at, mode));
}

/* A command may have opened a folder, changed what it holds and closed it again. */
static int open_folder_up(struct restore *restore, struct model_file *folder, mode_t rights)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct file_state state;
    if (!folder || (folder->granted & rights) == rights)
        return 0;
    errno = ENOENT;
    if (!folder->present.entry || open_folder_up(restore, folder->present.entry->folder, S_IXUSR) < 0 ||
        model_locate(restore->model, folder->present, &at) < 0 || file_state_at(at.dir, at.name, &state) < 0)
        return -1;
    folder->granted = (state.mode & S_IRWXU) | rights;
    if (!S_ISDIR(state.mode) || (state.mode & rights) == rights || state.uid != geteuid() || geteuid() == 0)
        return 0;
    folder->closed_mode = folder->closed_mode ? folder->closed_mode : state.mode;
    return set_mode(restore, folder->present, state.mode | rights);
}

static int begin(struct restore *restore, struct writer_change *change)
{
    bool changes_names = change->kind != LOG_WRITE && change->kind != LOG_ATTRIBUTES;
    const struct model_entry *other = change->other.entry;
    if (open_folder_up(restore, change->place.entry->folder, changes_names ? S_IWUSR | S_IXUSR : S_IXUSR) < 0 ||
        (other && open_folder_up(restore, other->folder, change->kind == LOG_RENAME ? S_IWUSR | S_IXUSR : S_IXUSR) < 0))
        return -1;
    change->must_save = restore->must_save_all || (change->reviewed && change->reviewed->conflict);
    return writer_begin(restore->writer, change);
}

/* In a folder that is itself being built, no name is in the way. */
static struct model_place new_place(struct model_entry *entry)
{
    return (struct model_place){ entry, entry->folder->is_fresh ? NAME_OWN : NAME_NEW };
}

static bool is_wanted(const struct model_entry *entry)
{
    return entry->first && (entry->present != entry->first || entry->first->is_replaced);
}

/* Where no owner is on record, root must not leave a folder that the tree's owner cannot write to. */
static int give_to_parent_s_owner(const struct location *at)
{
    struct stat parent;
    if (geteuid() != 0 || fstat(at->dir, &parent) < 0)
        return 0;
    int status = fchownat(at->dir, at->name, parent.st_uid, parent.st_gid, AT_SYMLINK_NOFOLLOW);
    return status < 0 && errno != EPERM && errno != EINVAL ? -1 : 0;
}

static int make_file(struct restore *restore, const struct model_file *file, const struct location *at)
{
    if (model_is_folder(file) && (file->held || !file->first.inode))
        return rebuild_file(restore->model, file, at) < 0 ? -1 : give_to_parent_s_owner(at);
    if (!file->held)
        return rebuild_file(restore->model, file, at);
    return replacement_build(&restore->held, file->held, file->held + 1, at->dir, at->name, NULL) < 0 ? -1 : 0;
}

static int create(struct restore *restore, struct model_entry *entry)
{
    struct model_file *file = entry->first;
    AUTO_WRITER_CHANGE change = WRITER_CHANGE(LOG_CREATE, new_place(entry), .remade = file->first);
    if (begin(restore, &change) < 0 || writer_end(restore->writer, &change, make_file(restore, file, &change.at)) < 0)
        return -1;
    file->present = change.place;
    file->is_fresh = true;
    file->needs_contents = model_is_folder(file) && file->first.inode && !file->held;
    file->needs_mode = model_is_folder(file) && file->held;
    file->needs_times = false;
    entry->has_new = change.place.name == NAME_NEW;
    return 0;
}

static int link_file(struct restore *restore, struct model_entry *entry)
{
    AUTO_WRITER_CHANGE change = WRITER_CHANGE(LOG_LINK, new_place(entry), entry->first->present);
    if (begin(restore, &change) < 0)
        return -1;
    entry->has_new = change.place.name == NAME_NEW;
    return writer_end(restore->writer, &change,
                      linkat(change.other_at.dir, change.other_at.name, change.at.dir, change.at.name, 0));
}

static int build(struct restore *restore, struct model_entry *entry)
{
    struct model_file *file = entry->first;
    if (!is_wanted(entry))
        return 0;
    if (!file->is_fresh && (!file->present.entry || file->is_replaced))
        return create(restore, entry);
    const struct model_entry *source = file->present.entry;
    if (model_is_folder(file) ||
        (!file->is_fresh && !file->moves_to && model_is_undone(source) && source->first != file)) {
        file->moves_to = entry;
        return 0;
    }
    return link_file(restore, entry);
}

static int rewrite_file(struct restore *restore, struct model_file *file)
{
    if (!file->needs_contents && !file->needs_mode && !file->needs_times)
        return 0;
    AUTO_WRITER_CHANGE change = WRITER_CHANGE(file->needs_contents ? LOG_WRITE : LOG_ATTRIBUTES, file->present,
                                              .reviewed = model_is_folder(file) ? NULL : file->present.entry);
    if (begin(restore, &change) < 0 ||
        writer_end(restore->writer, &change, rebuild_in_place(restore->model, file, &change.at)) < 0)
        return -1;
    file->needs_contents = file->needs_mode = file->needs_times = false;
    file->is_rewritten = true;
    return 0;
}

static int rewrite(struct restore *restore, struct model_entry *entry)
{
    struct model_file *files[] = { entry->first, entry->present };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && !model_is_folder(files[i]) && !files[i]->is_replaced && rewrite_file(restore, files[i]) < 0)
            return -1;
    return 0;
}

static int rename_place(struct restore *restore, struct model_place from, struct model_place to)
{
    bool may_replace = to.name == NAME_OWN && to.entry->host.mode && !to.entry->is_vacated;
    AUTO_WRITER_CHANGE change =
        WRITER_CHANGE(LOG_RENAME, from, to, .reviewed = may_replace ? to.entry : &(struct model_entry){ 0 });
    const struct location *a = &change.at;
    const struct location *b = &change.other_at;
    if (begin(restore, &change) < 0)
        return -1;
    int status = change.other_state.mode ? -1 : filesystem_rename_no_replace(a->dir, a->name, b->dir, b->name);
    if (change.other_state.mode || (status < 0 && (errno == EINVAL || errno == ENOSYS)))
        status = renameat(a->dir, a->name, b->dir, b->name);
    if (writer_end(restore->writer, &change, status) < 0)
        return -1;
    from.entry->is_vacated |= from.name == NAME_OWN;
    from.entry->has_old &= from.name != NAME_OLD;
    return 0;
}

static int move_file(struct restore *restore, struct model_file *file, struct model_place to)
{
    /* Its entry ".." changes. */
    bool needs_writing = model_is_folder(file) && file->present.entry->folder != to.entry->folder;
    if ((needs_writing && open_folder_up(restore, file, S_IWUSR) < 0) || rename_place(restore, file->present, to) < 0)
        return -1;
    file->present = to;
    return 0;
}

/* Files that only moved leave their places first, since others may be about to take those. */
static int gather(struct restore *restore, struct model_entry *entry)
{
    struct model_file *file = entry->first;
    if (!file || file->moves_to != entry || model_is_folder(file))
        return 0;
    entry->has_new = new_place(entry).name == NAME_NEW;
    return move_file(restore, file, new_place(entry));
}

/* A rename replaces only a file by a file. */
static int clear_the_way(struct restore *restore, struct model_entry *entry)
{
    const struct model_place aside = { entry, NAME_OLD };
    if (!entry->host.mode || entry->is_vacated || (!S_ISDIR(entry->host.mode) && !model_is_folder(entry->first)))
        return 0;
    if ((model_is_folder(entry->present) ? move_file(restore, entry->present, aside)
                                         : rename_place(restore, own_place(entry), aside)) < 0)
        return -1;
    entry->has_old = true;
    return 0;
}

static int swap(struct restore *restore, struct model_entry *entry)
{
    struct model_file *file = entry->first;
    if (!entry->has_new && !(model_is_folder(file) && file->moves_to == entry))
        return 0;
    if (clear_the_way(restore, entry) < 0)
        return -1;
    if (model_is_folder(file))
        return move_file(restore, file, own_place(entry));
    return rename_place(restore, (struct model_place){ entry, NAME_NEW }, own_place(entry));
}

static int remove_entry(struct restore *restore, struct model_entry *entry)
{
    if (!entry->has_old && (entry->first || entry->is_vacated || !entry->host.mode))
        return 0;
    AUTO_WRITER_CHANGE change =
        WRITER_CHANGE(LOG_REMOVE, { entry, entry->has_old ? NAME_OLD : NAME_OWN }, .reviewed = entry);
    if (begin(restore, &change) < 0)
        return errno == ESTALE && !change.state.mode ? 0 : -1;
    int flags = S_ISDIR(change.state.mode) ? AT_REMOVEDIR : 0;
    if (writer_end(restore->writer, &change, unlinkat(change.at.dir, change.at.name, flags)) < 0)
        return -1;
    if (model_is_folder(entry->present))
        entry->present->present.entry = NULL;
    return 0;
}

static bool lies_in_moved_folder(const struct model_entry *entry)
{
    for (size_t depth = 0; depth < MODEL_MAX_DEPTH && (entry = model_parent(entry, VIEW_PRESENT)); depth++)
        if (model_has_moved_folder(entry))
            return true;
    return false;
}

/* A folder's first name, or the settings that come back, may make a program of a file that the step wrote. So that goes
 * before them, and is never in force, whenever the undo is killed. */
static int remove_early(struct restore *restore, struct model_entry *entry)
{
    if (entry->first || S_ISDIR(entry->host.mode) || (entry->repository && !lies_in_moved_folder(entry)))
        return 0;
    int status = remove_entry(restore, entry);
    entry->is_vacated = true;
    return status;
}

static int close_folder(struct restore *restore, struct model_entry *entry)
{
    struct model_file *folders[] = { entry->first, entry->present };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct model_file *folder = folders[i];
        if (!model_is_folder(folder) || folder->present.entry != entry || folder->is_rewritten)
            continue;
        bool is_restored = folder == entry->first && model_is_undone(entry);
        bool gets_first_mode = is_restored && (folder->needs_contents || folder->needs_mode);
        mode_t closed_mode = folder->closed_mode;
        folder->closed_mode = 0;
        if ((is_restored && rewrite_file(restore, folder) < 0) ||
            (closed_mode && !gets_first_mode && set_mode(restore, folder->present, closed_mode) < 0))
            return -1;
    }
    return 0;
}

static size_t depth_of(const struct model_entry *entry, enum model_view view)
{
    size_t depth = 0;
    while (depth < MODEL_MAX_DEPTH && (entry = model_parent(entry, view)))
        depth++;
    return depth;
}

static size_t outermost_first(const struct model_entry *entry)
{
    return depth_of(entry, VIEW_FIRST);
}

static size_t innermost_first(const struct model_entry *entry)
{
    return MODEL_MAX_DEPTH - depth_of(entry, VIEW_PRESENT);
}

/* Git reads a reference and then its objects. A folder is moved only once those above its place are where they belong,
 * or it might be moved into itself; and once its files have their old contents, as for remove_early. */
static size_t swap_order(const struct model_entry *entry)
{
    if (model_is_folder(entry->first))
        return 1 + outermost_first(entry);
    if (!S_ISDIR(entry->host.mode) && lies_in_moved_folder(entry))
        return 0;
    return entry->is_object ? 0 : MODEL_MAX_DEPTH + 2 + (entry->repository != NULL);
}

static size_t removal_order(const struct model_entry *entry)
{
    return S_ISDIR(entry->host.mode) ? 2 + innermost_first(entry) : entry->is_object;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_entry *a = left;
    const struct ranked_entry *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->entry->number > b->entry->number) - (a->entry->number < b->entry->number);
}

static const struct phase {
    int (*act)(struct restore *restore, struct model_entry *entry);
    size_t (*rank)(const struct model_entry *entry);
    const char *action;
    bool is_for_all_entries;
} phases[] = {
    { build, outermost_first, "write", false },
    { rewrite, outermost_first, "write", false },
    { gather, outermost_first, "move", false },
    { remove_early, removal_order, "remove", false },
    { swap, swap_order, "replace", false },
    { remove_entry, removal_order, "remove", false },
    { close_folder, innermost_first, "change the mode of", true },
};

static int fail_at(const struct restore *restore, const char *action, struct model_entry *entry, cordon_error *error)
{
    char label[2 * PATH_MAX];
    int cause = errno;
    AUTO_FREE char *shown = text_printable(model_label(restore->model, entry, VIEW_LAST, label));
    errno = cause;
    if (!shown)
        return fail_memory(error);
    if (cause == EINTR)
        return fail(error, CORDON_ERROR_SYSTEM, "interrupted");
    if (cause == ESTALE || cause == EEXIST || cause == ENOTEMPTY)
        return fail(error, CORDON_ERROR_CONFLICT, "'%.1500s' was changed by someone else meanwhile", shown);
    if (restore->writer->has_refused)
        return fail_errno(error, "save the present version of '%.1500s', which would be lost", shown);
    return fail_errno(error, "%s '%.1500s'", action, shown);
}

static int run_phase(struct restore *restore, const struct phase *phase, cordon_error *error)
{
    const struct model *model = restore->model;
    size_t count = 0;
    for (size_t i = 0; i < model->entry_count; i++)
        if (phase->is_for_all_entries || model_is_undone(model->entries[i]))
            restore->order[count++] = (struct ranked_entry){ model->entries[i], phase->rank(model->entries[i]) };
    qsort(restore->order, count, sizeof(*restore->order), compare_ranks);
    for (size_t i = 0; i < count; i++)
        if ((model->is_interruptible && interrupt_is_pending()) || phase->act(restore, restore->order[i].entry) < 0)
            return fail_at(restore, phase->action, restore->order[i].entry, error);
    return 0;
}

int restore_all(struct writer *writer, const struct change_root *held_roots, cordon_error *error)
{
    struct model *model = writer->model;
    AUTO_HARD_LINKS links = { 0 };
    AUTO_FREE struct ranked_entry *order = calloc(model->entry_count + 1, sizeof(*order));
    struct restore restore = { writer, model, { held_roots, &links, .durable = true }, order, model->is_cut };
    int status = order ? text_random(model->token, sizeof(model->token), error) : fail_memory(error);
    for (size_t i = 0; i < model->entry_count; i++)
        restore.must_save_all |= model->entries[i]->obstacle == OBSTACLE_NOT_SAVED;
    for (const struct phase *phase = phases; status == 0 && phase < phases + COUNT_OF(phases); phase++) {
        model->is_interruptible = writer->recording && phase->act == build;
        status = run_phase(&restore, phase, error);
    }
    if (writer_flush(writer) < 0 && status == 0)
        return fail_errno(error, "write the record of the changes");
    return status;
}
