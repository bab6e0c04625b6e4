#include "workspace/undo/later_steps.h"

#include "base/text.h"
#include "workspace/step/listing.h"

#include <stdlib.h>

struct moved_entries {
    struct model_entry **items; /* sorted by the host's inode */
    size_t count;
};

static int compare_inodes(const void *left, const void *right)
{
    uint64_t a = (*(struct model_entry *const *)left)->host.inode;
    uint64_t b = (*(struct model_entry *const *)right)->host.inode;
    return (a > b) - (a < b);
}

static bool moves_back(const struct model_entry *entry)
{
    const struct model_file *file = entry->present;
    return entry->is_pending && file && file != entry->first && file->first_entry && file->first_entry->present != file;
}

static void mark_holders(const struct moved_entries *moved, struct model_entry *entry)
{
    for (size_t depth = 0; entry && depth < MODEL_MAX_DEPTH; depth++, entry = model_parent(entry, VIEW_PRESENT)) {
        struct model_entry **found =
            bsearch(&entry, moved->items, moved->count, sizeof(struct model_entry *), compare_inodes);
        if (found && !(*found)->conflict && file_time_compare((*found)->host.changed, entry->host.changed) == 0)
            (*found)->conflict = CONFLICT_CHANGED;
    }
}

/* One that cannot be read has gone, or has changed a folder that has. */
static void check_step(const struct step *own, const struct listing_entry *listed, const struct moved_entries *moved,
                       const struct review_options *options)
{
    AUTO_STEP step = NO_STEP;
    AUTO_MODEL model = MODEL_OF(&step);
    bool is_later = listed->began_us > own->began_us || listed->summary.ended_us > own->began_us;
    if (listed->kind != STEP_COMMAND || listed->is_undone || text_equal(listed->id, own->id) ||
        (!is_later && listed->summary.ended_us) || step_open(&step, listed->id, STEP_UNLOCKED, NULL) < 0 ||
        (!is_later && !step_is_live(&step)) ||
        review_step(&model, &(struct review_options){ .undone_at = options->undone_at }, NULL) < 0)
        return;
    for (size_t i = 0; i < model.entry_count; i++)
        if (model.entries[i]->is_pending && model.entries[i]->host.mode && !model.entries[i]->is_refresh)
            mark_holders(moved, model.entries[i]);
}

int later_steps_find_conflicts(struct model *model, const struct review_options *options, cordon_error *error)
{
    AUTO_STEP_LISTING listing = NO_STEP_LISTING;
    struct moved_entries moved = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < model->entry_count; i++) {
        if (!moves_back(model->entries[i]))
            continue;
        struct model_entry **added = array_append(&moved.items, &moved.count, sizeof(struct model_entry *));
        if (added)
            *added = model->entries[i];
        else
            status = fail_memory(error);
    }
    if (status == 0 && moved.count && (status = step_listing_load(&listing, false, error)) == 0) {
        qsort(moved.items, moved.count, sizeof(struct model_entry *), compare_inodes);
        for (size_t i = 0; i < listing.count; i++)
            check_step(model->step, &listing.entries[i], &moved, options);
    }
    free(moved.items);
    return status;
}
