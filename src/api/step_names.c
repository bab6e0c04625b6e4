/* What the front ends ask about steps without acting on one. */
#include "api/steps.h"

#include "api/step_choice.h"
#include "base/scope.h"
#include "base/text.h"
#include "store/state_folder.h"
#include "store/store.h"
#include "workspace/step/held.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_NAMED_HELD = 20 };

static bool state_has(const char *folder, const char *id)
{
    char path[64];
    AUTO_CLOSE int state = state_folder_open(NULL);
    return state >= 0 && text_print(path, sizeof(path), "%s/%s", folder, id) && faccessat(state, path, F_OK, 0) == 0;
}

static unsigned identify_sandbox(const struct step_listing *listing, const char *id)
{
    unsigned subject = state_has(STAGES_FOLDER, id) ? SUBJECT_STAGE : 0;
    for (size_t i = 0; i < listing->count; i++)
        if (strcmp(listing->entries[i].sandbox, id) == 0 || strcmp(listing->entries[i].id, id) == 0)
            return subject | SUBJECT_SANDBOX | SUBJECT_HAS_STEPS;
    return subject;
}

unsigned steps_identify(const char *word)
{
    AUTO_STEP_LISTING listing = NO_STEP_LISTING;
    AUTO(record_free) struct record record = { 0 };
    const struct listing_entry *entry;
    cordon_error error;
    bool is_whole = sandbox_id_valid(word);
    if (is_whole && state_has(STEPS_FOLDER, word))
        return SUBJECT_STEP;
    step_listing_load(&listing, false, NULL);
    if (is_whole)
        return identify_sandbox(&listing, word);
    AUTO_STORE struct store *store = store_open(&error);
    int status = store ? store_find(store, word, &record, &error) : -CORDON_ERROR_NOT_FOUND;
    if (status == 0)
        return SUBJECT_SANDBOX | identify_sandbox(&listing, record.id) | (record.staged ? SUBJECT_STAGE : 0) |
               (text_equal(record.name, word) ? 0 : SUBJECT_PREFIX);
    if (step_choice_match(&listing, word, &entry))
        return SUBJECT_STEP | SUBJECT_PREFIX;
    /* Several sandboxes start with it, which is for the verb to say. */
    return status == -CORDON_ERROR_NOT_FOUND ? 0 : SUBJECT_SANDBOX | SUBJECT_PREFIX;
}

/* Returns how many it has left unnamed. */
static size_t name_held(const struct step_listing *listing, const char *id, size_t *named, struct strings *lines)
{
    AUTO_STEP step = NO_STEP;
    AUTO_HELD files = { 0 };
    size_t i = 0;
    if (step_open_at(&step, listing->steps, id, STEP_UNLOCKED, NULL) < 0)
        return 0;
    if (*named == MAX_NAMED_HELD || held_load(&step, &files, NULL) < 0)
        return held_count(&step);
    for (; i < files.count && *named < MAX_NAMED_HELD; i++, ++*named) {
        char label[2 * PATH_MAX];
        const struct held_file *file = &files.items[i];
        strings_add_format(lines, "held: %s (%s)", step_label_path(&step, file->root, file->path, label), file->reason);
    }
    if (i)
        strings_add_format(lines, "`cordon diff %s` shows what was held, and `cordon commit %s` applies it", id, id);
    return files.count - i;
}

void steps_name_held(const char *sandbox_id, int64_t since_ms, struct strings *lines)
{
    AUTO_STEP_LISTING listing = NO_STEP_LISTING;
    size_t named = 0;
    size_t unnamed = 0;
    step_listing_load(&listing, true, NULL);
    for (size_t i = listing.count; i-- > 0;)
        if (strcmp(listing.entries[i].sandbox, sandbox_id) == 0 && listing.entries[i].began_us / 1000 >= since_ms)
            unnamed += name_held(&listing, listing.entries[i].id, &named, lines);
    if (unnamed)
        strings_add_format(lines, "held: %zu more files; `cordon steps` lists the steps that hold them", unnamed);
}

void steps_await_ended(const char *sandbox_id, int64_t since_ms)
{
    AUTO_STEP_LISTING listing = NO_STEP_LISTING;
    step_listing_load(&listing, false, NULL);
    for (size_t i = 0; i < listing.count && listing.entries[i].began_us / 1000 >= since_ms; i++) {
        AUTO_STEP step = NO_STEP;
        if (strcmp(listing.entries[i].sandbox, sandbox_id) == 0 &&
            step_open_at(&step, listing.steps, listing.entries[i].id, STEP_UNLOCKED, NULL) == 0)
            step_require_ended(&step, NULL);
    }
}
