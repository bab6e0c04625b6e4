#include "workspace/stage/report.h"

#include "base/scope.h"

static const char *type_name(mode_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    if (S_ISLNK(mode))
        return "symlink";
    return mode ? "other" : NULL;
}

static const char *change_name(const struct change *change)
{
    if (!change->host.mode || !change->staged.mode)
        return change->staged.mode ? "added" : "deleted";
    return (change->host.mode ^ change->staged.mode) & S_IFMT ? "replaced" : "modified";
}

static json_t *mode_json(mode_t mode)
{
    return mode ? json_integer(mode & ALLPERMS) : json_null();
}

json_t *report_change(const char *label, const struct change *change)
{
    static const char *const conflicts[] = { NULL, "changed", "deleted", "created", "changed", "in_use", "unsealed" };
    static const char *const holds[] = { NULL,        "protected", "special_file", "too_deep",
                                         "lock_file", "moved",     "left_out",     "unsealed" };
    return json_pack(
        "{so ss ss? ss? so so so sb sb ss? ss?}", "path", json_text(label), "change", change_name(change), "type",
        type_name(change->staged.mode), "old_type", type_name(change->host.mode), "mode",
        mode_json(file_mode_to_commit(change->staged.mode)), "old_mode", mode_json(change->host.mode), "size_bytes",
        S_ISREG(change->staged.mode) ? json_integer((json_int_t)change->staged.size_bytes) : json_null(), "in_git",
        change->in_git, "xattrs_changed", change->xattrs_changed, "guarded", change->guarded,
        change->hold ? "reason" : "conflict", change->hold ? holds[change->hold] : conflicts[change->conflict]);
}

json_t *stage_report(const struct stage *stage, const struct changes *changes, bool marked_only)
{
    AUTO_JSON json_t *listed = json_array();
    AUTO_JSON json_t *held = json_array();
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        char label[2 * PATH_MAX];
        if ((change->marked || !marked_only) &&
            json_array_append_new(change->hold ? held : listed,
                                  report_change(change_label(stage, change, label), change)) < 0)
            return NULL;
    }
    return json_pack("{si ss so ss so sO sO}", "schema_version", SCHEMA_VERSION, "id", stage->id, "workspace",
                     json_text(stage->roots[0].path), "method", stage->kind == STAGE_KIND_OVERLAY ? "overlay" : "copy",
                     "created_at",
                     json_timestamp((int64_t)stage->created.tv_sec * 1000 + stage->created.tv_nsec / 1000000),
                     "changes", listed, "held_back", held);
}
