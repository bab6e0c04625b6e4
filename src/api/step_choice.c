#include "api/step_choice.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "store/store.h"
#include "workspace/step/held.h"
#include "workspace/step/quota.h"
#include "workspace/undo/undo.h"

#include <string.h>

enum { MIN_PREFIX_DIGITS = 4 };

/* A config that cannot be read must not keep a user from undoing, so the steps then stay as they are. */
static void expire_steps(int steps)
{
    AUTO(config_free) struct config config = { 0 };
    if (config_load(&config, NULL) == 0)
        quota_expire(steps, &config.undo);
}

int step_choice_load(struct step_listing *listing, struct strings *notices, cordon_error *error)
{
    int status = step_listing_load(listing, true, error);
    if (status < 0 || listing->steps < 0)
        return status;
    /* In this order: an undo must not be taken back into a step that is about to go. */
    expire_steps(listing->steps);
    undo_recover(notices);
    step_listing_free(listing);
    return step_listing_load(listing, false, error);
}

int step_choice_find_workspace(const struct step_listing *listing, const char *folder, char out[PATH_MAX],
                               cordon_error *error)
{
    if (!realpath(folder ? folder : ".", out))
        return folder ? fail_errno(error, "find the folder '%.1500s'", folder)
                      : fail_errno(error, "find the current folder (--workspace DIR names another)");
    const char *workspace = step_listing_find_workspace(listing, out);
    if (workspace)
        text_print(out, PATH_MAX, "%s", workspace);
    return 0;
}

/* One that cannot be read counts as a change, so that the user hears why and no older step is taken in its place. */
static bool is_wanted(const struct step_listing *listing, const struct listing_entry *entry, enum step_wanted wanted)
{
    AUTO_STEP step = NO_STEP;
    struct undo_counts counts;
    cordon_error error;
    if (wanted == WANT_IN_FORCE && (entry->is_undone || entry->kind == STEP_UNDO))
        return false;
    int status = step_open_at(&step, listing->steps, entry->id, STEP_UNLOCKED, &error);
    if (status < 0)
        return status != -CORDON_ERROR_NOT_FOUND;
    if (wanted != WANT_IN_FORCE && held_count(&step))
        return true;
    return wanted != WANT_HELD && (step.summary.cut_cause || undo_count(&step, &counts, &error) != 0);
}

const struct listing_entry *step_choice_next(const struct step_listing *listing, const struct step_filter *filter)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct listing_entry *entry = &listing->entries[i];
        if ((!filter->workspace || strcmp(entry->workspace, filter->workspace) == 0) &&
            (!filter->sandbox || strcmp(entry->sandbox, filter->sandbox) == 0) &&
            (!filter->before_us || entry->began_us < filter->before_us) && is_wanted(listing, entry, filter->wanted))
            return entry;
    }
    return NULL;
}

size_t step_choice_match(const struct step_listing *listing, const char *prefix, const struct listing_entry **entry)
{
    size_t count = 0;
    for (size_t i = 0; strlen(prefix) >= MIN_PREFIX_DIGITS && i < listing->count; i++) {
        if (text_after(listing->entries[i].id, prefix)) {
            *entry = &listing->entries[i];
            count++;
        }
    }
    return count;
}

/* Says why a step that is not listed cannot be used. */
static int explain_unlisted(const struct step_listing *listing, const char *id, cordon_error *error)
{
    AUTO_STEP step = NO_STEP;
    int status = listing->steps < 0 ? 0 : step_open_at(&step, listing->steps, id, STEP_UNLOCKED, error);
    return status < 0 ? status
                      : fail(error, CORDON_ERROR_NOT_FOUND,
                             "there is no step %.80s: it may have expired or been discarded", id);
}

static int64_t last_unrecorded_us(const struct step_listing *listing, const char *folder, const char *workspace)
{
    char path[PATH_MAX];
    int64_t last_us = step_listing_unrecorded_us(listing, workspace);
    for (bool more = realpath(folder ? folder : ".", path); more; more = path_to_parent(path)) {
        int64_t noted_us = step_listing_unrecorded_us(listing, path);
        last_us = noted_us > last_us ? noted_us : last_us;
    }
    return last_us;
}

static int find_last_here(const struct step_listing *listing, const char *folder, enum step_wanted wanted,
                          const struct listing_entry **entry, cordon_error *error)
{
    char workspace[PATH_MAX];
    int status = step_choice_find_workspace(listing, folder, workspace, error);
    if (status < 0)
        return status;
    *entry = step_choice_next(listing, &(struct step_filter){ workspace, .wanted = wanted });
    if (listing->foreign_us > (*entry ? (*entry)->began_us : 0))
        return explain_unlisted(listing, listing->foreign_id, error);
    if (!*entry && wanted == WANT_HELD)
        return fail(error, CORDON_ERROR_NOT_FOUND, "no files are held in '%.1500s'; a stage is committed by its id",
                    workspace);
    if (!*entry)
        return fail(error, CORDON_ERROR_NOT_FOUND,
                    "no change to '%.1500s' is on record: none was made, it has expired, or it was made where "
                    "`cordon doctor` shows no undo",
                    workspace);
    if (wanted != WANT_HELD && last_unrecorded_us(listing, folder, workspace) > (*entry)->began_us)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "the last changes here are not on record and cannot be undone: they came from a stage, or from a "
                    "sandbox without the capability undo. To act on the step before them, give its id, %s",
                    (*entry)->id);
    return 0;
}

static int find_sandbox(const char *id_or_name, char id[SANDBOX_ID_SIZE], cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_STORE struct store *store = store_open(error);
    int status = store ? store_find(store, id_or_name, &record, error) : -error->code;
    if (status < 0 || (status = record_check_handle(&record, id_or_name, error)) < 0)
        return status;
    memcpy(id, record.id, SANDBOX_ID_SIZE);
    return 0;
}

static int find_named(const struct step_listing *listing, const char *id_or_name, enum step_wanted wanted,
                      const struct listing_entry **entry, cordon_error *error)
{
    char sandbox[SANDBOX_ID_SIZE];
    bool is_whole = sandbox_id_valid(id_or_name);
    size_t matches = step_choice_match(listing, id_or_name, entry);
    /* A whole id needs no record, so that a full disk or a lost database does not lock the steps away. */
    if (is_whole &&
        (matches || (*entry = step_choice_next(listing, &(struct step_filter){ NULL, id_or_name, .wanted = wanted }))))
        return 0;
    int status = find_sandbox(id_or_name, sandbox, error);
    if (status < 0 && matches)
        return matches == 1
                   ? 0
                   : fail(error, CORDON_ERROR_INVALID, "several steps start with '%s': give more digits", id_or_name);
    if (status < 0)
        return is_whole || status == -CORDON_ERROR_NOT_FOUND ? explain_unlisted(listing, id_or_name, error) : status;
    if (step_choice_match(listing, sandbox, entry) || /* a one-shot run's */
        (*entry = step_choice_next(listing, &(struct step_filter){ NULL, sandbox, .wanted = wanted })))
        return 0;
    return fail(error, CORDON_ERROR_NOT_FOUND, "sandbox %s has no %s on record", sandbox,
                wanted == WANT_HELD ? "held files" : "changes to the workspace");
}

const struct listing_entry *step_choice_find(const struct step_listing *listing, const char *id_or_name,
                                             const char *folder, enum step_wanted wanted, cordon_error *error)
{
    const struct listing_entry *entry = NULL;
    int status = id_or_name ? find_named(listing, id_or_name, wanted, &entry, error)
                            : find_last_here(listing, folder, wanted, &entry, error);
    return status < 0 ? NULL : entry;
}

void step_choice_add_origin(json_t *report, const struct step *step)
{
    static const char *const kinds[] = { [STEP_COMMAND] = "command", [STEP_UNDO] = "undo", [STEP_COMMIT] = "commit" };
    json_object_set_new(report, "kind", json_string(kinds[step->kind]));
    json_object_set_new(report, "command", json_text(step->label));
    json_object_set_new(report, "sandbox", json_text(step->sandbox[0] ? step->sandbox : NULL));
    json_object_set_new(report, "target", json_text(step->target[0] ? step->target : NULL));
}

static json_t *count_json(size_t count, bool is_known)
{
    return is_known ? json_integer((json_int_t)count) : json_null();
}

json_t *step_choice_describe(const struct step_listing *listing, const struct listing_entry *entry, cordon_error *error)
{
    AUTO_STEP step = NO_STEP;
    struct undo_counts counts = { 0 };
    cordon_error uncounted;
    if (step_open_at(&step, listing->steps, entry->id, STEP_UNLOCKED, error) < 0)
        return NULL;
    bool is_counted = undo_count(&step, &counts, &uncounted) >= 0;
    json_t *fields = json_pack(
        "{si ss so so sb sb so so so sI sb}", "schema_version", SCHEMA_VERSION, "id", step.id, "workspace",
        json_text(step.workspace), "created_at", json_timestamp(step.began_us / 1000), "running", step_is_live(&step),
        "undone", entry->is_undone, "added", count_json(counts.added, is_counted), "modified",
        count_json(counts.modified, is_counted), "deleted", count_json(counts.deleted, is_counted), "held",
        (json_int_t)held_count(&step), "complete", !step.summary.lost_count && !step.summary.cut_cause);
    step_choice_add_origin(fields, &step);
    if (!fields)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return fields;
}
