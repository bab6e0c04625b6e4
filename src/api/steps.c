/* Listing, showing and undoing steps, and committing their held files. */
#include "api/steps.h"

#include "api/step_choice.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "workspace/step/held.h"
#include "workspace/step/quota.h"
#include "workspace/undo/held_review.h"
#include "workspace/undo/undo.h"

#include <string.h>

/* One call of the API. */
struct task {
    struct step_listing listing;
    const struct listing_entry *entry;
    struct step step;
    struct strings paths, notices;
    cordon_error error;
};

#define AUTO_TASK(name) AUTO(task_free) struct task name = { .listing = NO_STEP_LISTING, .step = NO_STEP }

static void task_free(struct task *task)
{
    step_close(&task->step);
    step_listing_free(&task->listing);
    strings_free(&task->paths);
    strings_free(&task->notices);
}

static int load(struct task *task)
{
    return step_choice_load(&task->listing, &task->notices, &task->error);
}

static bool choose(struct task *task, const char *id_or_name, const char *folder, enum step_wanted wanted)
{
    return load(task) == 0 &&
           (task->entry = step_choice_find(&task->listing, id_or_name, folder, wanted, &task->error));
}

static int open_chosen(struct task *task, const char *const *paths)
{
    int status = step_open(&task->step, task->entry->id, STEP_SHARED, &task->error);
    for (; status == 0 && paths && *paths; paths++) {
        char absolute[PATH_MAX];
        if (!**paths || !path_join(absolute, task->step.workspace, *paths))
            return fail(&task->error, CORDON_ERROR_INVALID, "a path is empty or too long");
        path_clean(absolute);
        strings_add(&task->paths, absolute);
    }
    return task->paths.failed ? fail_memory(&task->error) : status;
}

static const char *const *paths_of(const struct task *task)
{
    return (const char *const *)task->paths.items;
}

/* Takes `report`, which is NULL after a failure. */
static char *finish(struct task *task, json_t *report, cordon_error *error)
{
    if (!report) {
        for (size_t i = 0; i < task->notices.count; i++)
            error_prefix(&task->error, "%.500s; then", task->notices.items[i]);
        if (error)
            *error = task->error;
        return NULL;
    }
    if (json_member_text(report, "notice"))
        strings_add(&task->notices, json_member_text(report, "notice"));
    json_object_del(report, "notice");
    json_object_set_new(report, "notices", json_texts(&task->notices));
    if (task->step.dir >= 0)
        step_choice_add_origin(report, &task->step);
    return json_finish(report, error);
}

struct query {
    const char *folder, *sandbox;
    bool all;
    uint64_t limit;
};

static int read_filter(struct query *query, const char *filter, cordon_error *error)
{
    if (text_after(filter, "workspace="))
        query->folder = text_after(filter, "workspace=");
    else if (text_after(filter, "sandbox="))
        query->sandbox = text_after(filter, "sandbox=");
    else if (text_after(filter, "limit="))
        return parse_count(text_after(filter, "limit="), &query->limit, error);
    else if (strcmp(filter, "all=true") == 0)
        query->all = true;
    else
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not workspace=, sandbox=, limit= or all=true", filter);
    return 0;
}

static int make_filter(struct task *task, const struct query *query, char workspace[PATH_MAX],
                       struct step_filter *filter)
{
    if (query->sandbox) {
        task->entry = step_choice_find(&task->listing, query->sandbox, NULL, WANT_CHANGES, &task->error);
        if (!task->entry)
            return -1;
        filter->sandbox = task->entry->sandbox;
        return filter->sandbox[0]
                   ? 0
                   : fail(&task->error, CORDON_ERROR_INVALID, "%s is a step, and no sandbox", task->entry->id);
    }
    filter->workspace = query->all ? NULL : workspace;
    return query->all ? 0 : step_choice_find_workspace(&task->listing, query->folder, workspace, &task->error);
}

static json_t *list_steps(struct task *task, const char *const *filters)
{
    struct query query = { .limit = UINT64_MAX };
    struct step_filter filter = { 0 };
    char workspace[PATH_MAX];
    for (; filters && *filters; filters++)
        if (read_filter(&query, *filters, &task->error) < 0)
            return NULL;
    if (load(task) < 0 || make_filter(task, &query, workspace, &filter) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    for (const struct listing_entry *entry;
         json_array_size(list) < query.limit && (entry = step_choice_next(&task->listing, &filter));
         filter.before_us = entry->began_us) {
        json_t *fields = step_choice_describe(&task->listing, entry, &task->error);
        if (fields ? json_array_append_new(list, fields) < 0 : task->error.code != CORDON_ERROR_NOT_FOUND)
            return NULL;
    }
    return take_pointer(&list);
}

char *cordon_steps(const char *const *filters, cordon_error *error)
{
    AUTO_TASK(task);
    json_t *list = list_steps(&task, filters);
    return list ? json_finish(list, error) : finish(&task, NULL, error);
}

char *cordon_step_find(const char *id_or_name, const char *folder, unsigned flags, cordon_error *error)
{
    AUTO_TASK(task);
    bool found = choose(&task, id_or_name, folder, flags & CORDON_FIND_HELD ? WANT_HELD : WANT_CHANGES);
    return finish(&task, found ? step_choice_describe(&task.listing, task.entry, &task.error) : NULL, error);
}

static json_t *diff_chosen(struct task *task, const char *const *paths, unsigned flags, int fd)
{
    struct step *step = &task->step;
    AUTO_JSON json_t *report =
        open_chosen(task, paths) < 0 ? NULL : undo_diff(step, paths_of(task), flags, fd, &task->error);
    json_t *held = report ? held_review_diff(step, paths_of(task), flags, fd, &task->error) : NULL;
    if (!held)
        return NULL;
    json_object_set_new(report, "held", held);
    return take_pointer(&report);
}

char *cordon_step_diff(const char *id_or_name, const char *const *paths, unsigned flags, int fd, cordon_error *error)
{
    AUTO_TASK(task);
    bool found = choose(&task, id_or_name, NULL, WANT_CHANGES);
    return finish(&task, found ? diff_chosen(&task, paths, flags, fd) : NULL, error);
}

/* Until this is noted, its target merely does not count as undone. */
static void note_whole_undo(const char *id)
{
    AUTO_STEP undo = NO_STEP;
    if (step_open(&undo, id, STEP_SHARED, NULL) < 0)
        return;
    undo.summary.is_whole_undo = true;
    step_write_summary(&undo);
}

static json_t *undo_chosen(struct task *task, const char *const *paths, unsigned flags, const char *sandbox)
{
    struct step *step = &task->step;
    if (open_chosen(task, paths) < 0 || step_require_ended(step, &task->error) < 0)
        return NULL;
    text_print(step->successor_sandbox, sizeof(step->successor_sandbox), "%s", sandbox ? sandbox : "");
    /* Before the undo, which may need the room of older steps but not of this one. */
    const struct listing_entry *previous = step_choice_next(
        &task->listing, &(struct step_filter){ step->workspace, sandbox, step->began_us, WANT_IN_FORCE });
    json_t *report = undo_step(
        step, paths_of(task),
        (flags & CORDON_UNDO_FORCE ? UNDO_FORCE : 0) | (flags & CORDON_UNDO_DRY_RUN ? UNDO_DRY_RUN : 0), &task->error);
    if (json_member_text(report, "step") && !task->paths.count &&
        !json_array_size(json_object_get(report, "not_undone")))
        note_whole_undo(json_member_text(report, "step"));
    json_object_set_new(report, "previous", json_text(previous && step->kind != STEP_UNDO ? previous->id : NULL));
    return report;
}

char *cordon_step_undo(const char *id_or_name, const char *const *paths, unsigned flags, cordon_error *error)
{
    AUTO_TASK(task);
    bool found = choose(&task, id_or_name, NULL, WANT_CHANGES);
    return finish(&task, found ? undo_chosen(&task, paths, flags, NULL) : NULL, error);
}

/* A path that selects nothing is most likely mistyped, and the rest alone is not what the user asked for. */
static int check_selection(struct task *task)
{
    const struct step *step = &task->step;
    AUTO_HELD files = { 0 };
    int status = held_load(step, &files, &task->error);
    if (status == 0 && !files.count)
        return fail(&task->error, CORDON_ERROR_NOT_FOUND, "nothing was committed: step %s holds no files", step->id);
    for (size_t i = 0; status == 0 && i < task->paths.count; i++) {
        bool selects = false;
        for (size_t j = 0; j < files.count && !selects; j++) {
            char absolute[2 * PATH_MAX];
            step_label_path(step, files.items[j].root, files.items[j].path, absolute);
            selects = path_within(absolute, task->paths.items[i]);
        }
        if (!selects)
            return fail(&task->error, CORDON_ERROR_NOT_FOUND,
                        "nothing was committed: step %s holds no file at '%.1500s'", step->id, task->paths.items[i]);
    }
    return status;
}

/* A command that still runs could replace a held file between the user's review and the commit. */
static json_t *commit_chosen(struct task *task, const char *const *paths, bool force)
{
    struct step *step = &task->step;
    char new_id[STEP_ID_SIZE] = "";
    if (open_chosen(task, paths) < 0 || step_require_ended(step, &task->error) < 0 || check_selection(task) < 0)
        return NULL;
    json_t *changes = held_review_commit(step, paths_of(task), force, new_id, &task->error);
    return changes ? json_pack("{si ss so so so so sI}", "schema_version", SCHEMA_VERSION, "id", step->id, "workspace",
                               json_text(step->workspace), "created_at", json_timestamp(step->began_us / 1000),
                               "changes", changes, "step", json_text(new_id[0] ? new_id : NULL), "still_held",
                               (json_int_t)held_count(step))
                   : NULL;
}

char *cordon_step_commit(const char *id_or_name, const char *const *paths, unsigned flags, cordon_error *error)
{
    AUTO_TASK(task);
    bool found = choose(&task, id_or_name, NULL, WANT_HELD);
    return finish(&task, found ? commit_chosen(&task, paths, flags & CORDON_COMMIT_FORCE) : NULL, error);
}

/* By its whole id, a step that is damaged or of another version can go too. No killed undo is taken back first, since
 * what that one has restored may exist nowhere else afterwards. */
static int discard(struct task *task, const char *id)
{
    int status = step_listing_load(&task->listing, false, &task->error);
    if (status < 0)
        return status;
    if (step_choice_match(&task->listing, id, &task->entry) == 1)
        id = task->entry->id;
    status = step_open(&task->step, id, STEP_EXCLUSIVE, &task->error);
    if (status == 0)
        status = step_require_ended(&task->step, &task->error);
    if (status < 0 && status != -CORDON_ERROR_UNAVAILABLE && status != -CORDON_ERROR_PROTOCOL)
        return status;
    return quota_remove_step(&task->step) < 0 ? fail_errno(&task->error, "remove step %s", task->step.id) : 0;
}

int cordon_step_discard(const char *id, cordon_error *error)
{
    AUTO_TASK(task);
    int status = discard(&task, id ? id : "");
    if (status < 0 && error)
        *error = task.error;
    return status;
}

static bool choose_own(struct task *task, const char *sandbox_id, const char *step_id, enum step_wanted wanted)
{
    if (load(task) < 0)
        return false;
    if (!step_id)
        task->entry = step_choice_next(&task->listing, &(struct step_filter){ NULL, sandbox_id, .wanted = wanted });
    for (size_t i = 0; step_id && i < task->listing.count; i++)
        if (strcmp(task->listing.entries[i].id, step_id) == 0 &&
            strcmp(task->listing.entries[i].sandbox, sandbox_id) == 0)
            task->entry = &task->listing.entries[i];
    strings_free(&task->notices); /* they may be of any workspace */
    if (!task->entry)
        error_set(&task->error, CORDON_ERROR_NOT_FOUND, "%s",
                  step_id ? "this sandbox has no such step" : "this sandbox has no changes on record");
    return task->entry;
}

char *steps_diff_own(const char *sandbox_id, const char *step_id, unsigned flags, int fd, cordon_error *error)
{
    AUTO_TASK(task);
    bool found = choose_own(&task, sandbox_id, step_id, WANT_CHANGES);
    return finish(&task, found ? diff_chosen(&task, NULL, flags, fd) : NULL, error);
}

static int check_order(struct task *task)
{
    const struct listing_entry *chosen = task->entry;
    const struct step_filter filter = { NULL, chosen->sandbox,
                                        .wanted = chosen->kind == STEP_UNDO ? WANT_CHANGES : WANT_IN_FORCE };
    if (step_choice_next(&task->listing, &filter) != chosen)
        return fail(&task->error, CORDON_ERROR_REFUSED,
                    "step %s is undone already, or a later one is not: steps are undone from the last one back",
                    chosen->id);
    for (const struct listing_entry *older = chosen + 1; older < task->listing.entries + task->listing.count; older++)
        if (strcmp(older->sandbox, chosen->sandbox) == 0 && older->kind == STEP_COMMAND &&
            (!older->summary.ended_us || older->summary.ended_us > chosen->began_us))
            return fail(&task->error, CORDON_ERROR_REFUSED,
                        "steps %s and %s made changes at the same time, so only the user can undo them, with "
                        "`cordon undo ID`",
                        older->id, chosen->id);
    return 0;
}

char *steps_undo_own(const char *sandbox_id, const char *step_id, cordon_error *error)
{
    AUTO_TASK(task);
    bool is_allowed = choose_own(&task, sandbox_id, step_id, WANT_IN_FORCE) && check_order(&task) == 0;
    return finish(&task, is_allowed ? undo_chosen(&task, NULL, 0, sandbox_id) : NULL, error);
}
