#include "workspace/undo/selection.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/undo/repositories.h"
#include "workspace/undo/review.h"

enum { NAMED_MAX_BYTES = 1500 };

static bool is_beneath(const struct model *model, struct model_entry *entry, enum model_view view, const char *wanted)
{
    char path[PATH_MAX];
    const char *root = model->step->roots[model_root_of(entry)].path;
    const char *rest = path_relative(wanted, root);
    if (!rest || !rest[0])
        return path_within(root, wanted);
    return model_path(model, (struct model_place){ entry, NAME_OWN }, view, path) && path_within(path, rest);
}

/* The repository of a linked worktree lies elsewhere, but is the workspace's ".git" all the same. */
static bool is_in_own_repository(const struct model *model, const struct model_entry *entry, const char *wanted)
{
    const char *rest = path_relative(wanted, model->step->workspace);
    return rest && (!rest[0] || path_within(rest, ".git")) && repositories_is_hidden(model, entry) &&
           entry->repository == model->tops[model_root_of(entry)]->first;
}

/* Returns whether it selects anything. */
static bool select_path(struct model *model, const char *wanted)
{
    bool is_found = text_equal(wanted, model->step->workspace);
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        if (entry->is_changed &&
            (is_beneath(model, entry, VIEW_LAST, wanted) || is_beneath(model, entry, VIEW_FIRST, wanted) ||
             is_in_own_repository(model, entry, wanted)))
            is_found = entry->is_selected = true;
    }
    return is_found;
}

/* These return whether that is news. */
static bool select_entry(struct model_entry *entry)
{
    return entry && !entry->is_selected && (entry->is_selected = true);
}

static bool select_contents(struct model_file *folder)
{
    return model_is_folder(folder) && !folder->is_selected && (folder->is_selected = true);
}

/* A folder that moves back must not take along what the step put in it: its first name may be one that is guarded. */
static bool select_companions(struct model_entry *entry)
{
    struct model_file *first = entry->first;
    struct model_file *last = entry->last;
    bool is_news = entry->is_changed && select_contents(entry->repository);
    if (first != last && last && (last->is_made || (last->first_entry && last->first_entry->last != last)))
        is_news |= select_contents(last) | select_entry(last->first_entry);
    if (first != last && first && first->present.entry && first->present.entry->first != first)
        is_news |= select_entry(first->present.entry);
    if (entry->folder && entry->folder->is_selected && first == last)
        is_news |= select_contents(first);
    if (first && entry->is_pending && entry->folder && !entry->folder->present.entry && entry->folder->first_entry) {
        struct model_entry *parent = entry->folder->first_entry;
        is_news |= select_entry(parent) | !parent->is_pending;
        /* Someone else may have removed or replaced a folder that the step only passed through. */
        if (!parent->is_pending && parent->host.mode)
            parent->conflict = CONFLICT_CHANGED;
        parent->is_pending = parent->is_changed = true;
    }
    return is_news;
}

static bool goes_with_its_folder(const struct model_entry *entry)
{
    return (entry->folder && entry->folder->is_selected) || (entry->repository && entry->repository->is_selected);
}

const char *selection_make(struct model *model, const char *const *paths)
{
    const char *unchanged = NULL;
    for (size_t i = 0; (!paths || !paths[0]) && i < model->entry_count; i++)
        model->entries[i]->is_selected = true;
    for (; paths && *paths; paths++)
        if (!select_path(model, *paths) && !unchanged)
            unchanged = *paths;
    for (bool is_news = true; is_news;) {
        is_news = false;
        for (size_t i = 0; i < model->entry_count; i++) {
            struct model_entry *entry = model->entries[i];
            is_news |= goes_with_its_folder(entry) && select_entry(entry);
            is_news |= entry->is_selected && select_companions(entry);
        }
    }
    return unchanged;
}

static bool stays(const struct model_entry *entry)
{
    return entry && entry->obstacle && entry->is_pending;
}

static bool has_no_way_back(const struct model_entry *entry)
{
    const struct model_file *first = entry->first;
    const struct model_file *present = entry->present;
    const struct model_file *folder = entry->folder;
    if (first && folder && !folder->present.entry && !model_is_undone(folder->first_entry))
        return true;
    if (model_is_folder(first) && stays(first->present.entry))
        return true;
    /* It may be all that is left of the file. */
    return present && present != first && !present->is_made && stays(present->first_entry);
}

static bool give_obstacle(struct model_entry *entry)
{
    return model_is_undone(entry) && (entry->obstacle = OBSTACLE_DEPENDS);
}

static bool keeps_step_s_work(const struct model_entry *entry)
{
    const struct model_file *file = entry->present;
    return stays(entry) && entry->obstacle != OBSTACLE_CONFLICT && file && file == entry->last &&
           !(model_is_folder(file) && file->is_made);
}

/* Their first names may be guarded, and what the step put in them was judged only where it is now. */
static bool stop_moved_folders_above(const struct model_entry *entry)
{
    bool is_news = false;
    struct model_entry *above = model_parent(entry, VIEW_PRESENT);
    for (size_t depth = 0; above && depth < MODEL_MAX_DEPTH; depth++, above = model_parent(above, VIEW_PRESENT))
        is_news |= model_has_moved_folder(above) && give_obstacle(above);
    return is_news;
}

void selection_spread_obstacles(struct model *model)
{
    for (bool is_news = true; is_news;) {
        is_news = false;
        for (size_t i = 0; i < model->entry_count; i++) {
            struct model_entry *entry = model->entries[i];
            struct model_entry *parent = model_parent(entry, VIEW_PRESENT);
            is_news |= has_no_way_back(entry) && give_obstacle(entry);
            is_news |= keeps_step_s_work(entry) && stop_moved_folders_above(entry);
            if (stays(entry) && entry->host.mode && parent && review_removes_folder(parent))
                is_news |= give_obstacle(parent);
        }
    }
}

struct naming {
    struct buffer text;
    size_t unnamed;
    bool has_file_in_use;
};

static void naming_free(struct naming *naming)
{
    buffer_free(&naming->text);
}

static void add_name(struct naming *naming, const struct model *model, struct model_entry *entry, const char *cause)
{
    char label[2 * PATH_MAX];
    AUTO_FREE char *shown =
        naming->text.size > NAMED_MAX_BYTES ? NULL : text_printable(model_label(model, entry, VIEW_LAST, label));
    if (shown)
        buffer_add_format(&naming->text, "%s'%.250s'%s", naming->text.size ? ", " : "", shown, cause);
    else
        naming->unnamed++;
}

static const char *finish_naming(struct naming *naming)
{
    if (naming->unnamed)
        buffer_add_format(&naming->text, " and %zu more, which diff --json lists", naming->unnamed);
    return naming->text.failed ? "some paths" : naming->text.data;
}

int selection_require_clean(const struct model *model, cordon_error *error)
{
    static const char *const causes[] = { "",           " (changed)",          " (deleted)",
                                          " (created)", " (has new contents)", " (in use)" };
    AUTO(naming_free) struct naming conflicts = { 0 };
    AUTO(naming_free) struct naming losses = { 0 };
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        if (!entry->is_selected || !entry->is_pending)
            continue;
        conflicts.has_file_in_use |= entry->conflict == CONFLICT_IN_USE;
        if (entry->conflict)
            add_name(&conflicts, model, entry, causes[entry->conflict]);
        else if (entry->obstacle == OBSTACLE_IN_USE && repositories_names_whole(entry))
            add_name(&conflicts, model, entry, " (used)");
        else if (entry->obstacle == OBSTACLE_NOT_SAVED || entry->obstacle == OBSTACLE_GONE)
            add_name(&losses, model, entry, "");
    }
    if (conflicts.has_file_in_use)
        return fail(
            error, CORDON_ERROR_CONFLICT,
            "a program on the host has files open for writing or locked, and would go on with the old ones: %s; "
            "end it first, or name the other paths to undo those",
            finish_naming(&conflicts));
    if (conflicts.text.size || conflicts.unnamed)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "someone else has changed the same paths meanwhile: %s; name the other paths to undo those, or add "
                    "--force, which saves what it replaces",
                    finish_naming(&conflicts));
    if (losses.text.size || losses.unnamed)
        return fail(
            error, CORDON_ERROR_CONFLICT,
            "these cannot be undone, since their old versions were not kept or have changed: %s; name the other "
            "paths, or add --force, to undo the rest",
            finish_naming(&losses));
    if (model->is_cut)
        return fail(
            error, CORDON_ERROR_CONFLICT,
            "only the first part of step %s was recorded, and its later changes cannot be undone; add --force to "
            "undo that part",
            model->step->id);
    return 0;
}
