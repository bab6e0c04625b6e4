#include "workspace/undo/description.h"

#include "base/scope.h"
#include "workspace/stage/diff.h"
#include "workspace/stage/report.h"
#include "workspace/undo/old_version.h"
#include "workspace/undo/repositories.h"

#include <string.h>

static bool is_in_scope(const struct model_entry *entry, enum description_scope scope)
{
    if (!entry->is_selected || !entry->is_changed || entry->is_refresh)
        return false;
    return scope == DESCRIBE_STEP || (scope == DESCRIBE_PENDING ? entry->is_pending : model_is_undone(entry));
}

static struct change change_of(const struct model *model, struct model_entry *entry, enum description_scope scope)
{
    const struct model_file *last = entry->last;
    struct change change = { .conflict = entry->is_pending ? entry->conflict : CONFLICT_NONE,
                             .in_git = repositories_is_hidden(model, entry),
                             .sides = { entry->first ? entry : NULL, last ? entry : NULL } };
    if (entry->first)
        change.host = entry->first->first;
    if (last)
        change.staged = last->last;
    if (scope == DESCRIBE_PENDING) {
        change.staged = entry->host;
        change.sides[1] = entry->host.mode ? entry : NULL;
    }
    change.xattrs_changed =
        last && last == entry->first && last->is_written && file_state_alike(&last->first, &last->last);
    return change;
}

/* A folder that was removed, and another that took its place, may both have had a file of one name. */
static void join_sides(struct changes *changes)
{
    for (size_t i = 1; i < changes->count; i++) {
        struct change *earlier = &changes->items[i - 1];
        struct change *change = &changes->items[i];
        if (!(earlier->marked = strcmp(earlier->path, change->path) == 0))
            continue;
        if (!change->sides[0]) {
            change->host = earlier->host;
            change->sides[0] = earlier->sides[0];
        }
        if (!change->sides[1]) {
            change->staged = earlier->staged;
            change->sides[1] = earlier->sides[1];
        }
        change->conflict = change->conflict ? change->conflict : earlier->conflict;
    }
    changes_drop_marked(changes);
}

static int list_changes(const struct model *model, enum description_scope scope, struct changes *changes,
                        cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < model->entry_count; i++) {
        char label[2 * PATH_MAX];
        if (!is_in_scope(model->entries[i], scope))
            continue;
        struct change change = change_of(model, model->entries[i], scope);
        change.path = (char *)model_label(model, model->entries[i], VIEW_LAST, label);
        status = changes_add(changes, &change, error);
    }
    changes_sort(changes);
    join_sides(changes);
    return status;
}

static const char *moved_from(const struct model *model, const struct change *change, char out[2 * PATH_MAX])
{
    const struct model_entry *entry = change->sides[1];
    const struct model_file *file = entry && entry->first != entry->last ? entry->last : NULL;
    bool has_moved = file && file->first_entry && file->first_entry->last != file;
    return has_moved ? model_label(model, file->first_entry, VIEW_FIRST, out) : NULL;
}

static const char *moved_to(const struct model *model, const struct change *change, char out[2 * PATH_MAX])
{
    const struct model_entry *entry = change->sides[0];
    const struct model_file *file = entry && entry->first != entry->last ? entry->first : NULL;
    bool has_moved = file && file->last_entry && file->last_entry->first != file;
    return has_moved ? model_label(model, file->last_entry, VIEW_LAST, out) : NULL;
}

static json_t *change_json(const struct model *model, const struct change *change)
{
    char label[2 * PATH_MAX];
    json_t *json = report_change(change->path, change);
    const char *other = moved_from(model, change, label);
    if (other)
        json_object_set_new(json, "moved_from", json_text(other));
    if ((other = moved_to(model, change, label)))
        json_object_set_new(json, "moved_to", json_text(other));
    return json;
}

/* Of a repository that stays whole, only the folder is named. */
static json_t *obstacles_json(const struct model *model)
{
    static const char *const reasons[] = { NULL,       "not_saved", "gone", "has_other_files", "repository_in_use",
                                           "conflict", "depends" };
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < model->entry_count; i++) {
        struct model_entry *entry = model->entries[i];
        char label[2 * PATH_MAX];
        if (entry->is_selected && entry->is_pending && entry->obstacle &&
            (entry->obstacle != OBSTACLE_IN_USE || repositories_names_whole(entry)) &&
            json_array_append_new(list,
                                  json_pack("{so ss}", "path", json_text(model_label(model, entry, VIEW_LAST, label)),
                                            "reason", reasons[entry->obstacle])) < 0)
            return NULL;
    }
    return json_incref(list);
}

void description_set_notice(const struct model *model, json_t *report)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (model->is_cut)
        buffer_add_text(&text, "only the first part of the step was recorded, and its later changes cannot be undone");
    for (size_t i = 0; i < model->notices.count; i++)
        buffer_add_format(&text, "%s%s", text.size ? "; " : "", model->notices.items[i]);
    json_object_set_new(report, "notice", json_text(text.size ? text.data : NULL));
}

json_t *description_report(struct model *model, enum description_scope scope, cordon_error *error)
{
    const struct step *step = model->step;
    AUTO_CHANGES changes = { 0 };
    AUTO_JSON json_t *listed = json_array();
    if (list_changes(model, scope, &changes, error) < 0)
        return NULL;
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < changes.count; i++)
        is_whole = json_array_append_new(listed, change_json(model, &changes.items[i])) == 0;
    json_t *report =
        is_whole ? json_pack("{si ss so so sO so}", "schema_version", SCHEMA_VERSION, "id", step->id, "workspace",
                             json_text(step->workspace), "created_at", json_timestamp(step->began_us / 1000), "changes",
                             listed, "not_undone", obstacles_json(model))
                 : NULL;
    if (!report)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    description_set_notice(model, report);
    return report;
}

static int locate_side(void *owner, const struct change *change, bool is_new, struct location *at)
{
    struct model *model = owner;
    struct model_entry *entry = change->sides[is_new];
    const struct model_file *first = entry->first;
    if (is_new)
        return model_locate(model, (struct model_place){ entry, NAME_OWN }, at);
    return first->present.entry && !first->needs_contents ? model_locate(model, first->present, at)
                                                          : old_version_locate(model, first, at);
}

int description_patch(struct model *model, unsigned flags, int fd, cordon_error *error)
{
    AUTO_CHANGES changes = { 0 };
    AUTO(strings_free) struct strings labels = { 0 };
    int status = list_changes(model, DESCRIBE_PENDING, &changes, error);
    for (struct change *change = changes.items; change < changes.items + changes.count; change++) {
        char label[2 * PATH_MAX];
        if (!S_ISDIR(change->staged.mode) || !moved_from(model, change, label))
            continue;
        strings_add(&labels, label);
        change->moved_from = labels.failed ? NULL : labels.items[labels.count - 1];
    }
    const struct diff_source source = {
        .locate = locate_side, .owner = model, .workspace = model->step->workspace, .dir = model->step->dir
    };
    if (status == 0 && labels.failed)
        return fail_memory(error);
    return status < 0 ? status : diff_write(&source, &changes, flags, fd, error);
}
