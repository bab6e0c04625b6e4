/* What a command's result says of its step. */
#include "workspace/undo/recording.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "workspace/undo/recording_state.h"

#include <string.h>

enum { MAX_LISTED_HELD = 100, MAX_LISTED_BYTES = 128 << 10, MAX_NAMED_IN_MESSAGE = 3 };

/* As a denial too, since that is where programs look for a write that did not take effect. */
static void add_held(const struct recording *recording, json_t *result)
{
    const struct step *step = &recording->step;
    AUTO_FREE char *remedy = text_format("`cordon commit %s` applies it", step->id);
    size_t listed = 0;
    for (size_t bytes = 0; listed < recording->held_count && listed < MAX_LISTED_HELD && bytes < MAX_LISTED_BYTES;) {
        const struct held_entry *entry = &recording->held[listed++];
        char absolute[2 * PATH_MAX];
        const char *label = step_label_path(step, entry->root, entry->path, absolute);
        AUTO_FREE char *rule = text_format("held: %s", entry->reason);
        bytes += strlen(absolute);
        json_array_append_new(json_object_get(result, "held"),
                              json_pack("{so so}", "path", json_text(label), "reason", json_text(entry->reason)));
        json_array_append_new(json_object_get(result, "denials"),
                              json_pack("{ss so so so}", "kind", "path", "target", json_text(absolute), "rule",
                                        json_text(rule), "remedy", json_text(remedy)));
    }
    if (listed < recording->held_count)
        json_object_set_new(result, "held_dropped", json_integer((json_int_t)(recording->held_count - listed)));
}

static void describe_losses(const struct recording *recording, struct buffer *message)
{
    const struct step_summary *summary = &recording->step.summary;
    char size[QUANTITY_TEXT_SIZE];
    size_t named = 0;
    buffer_add_text(message, "the changes to ");
    for (; named < recording->lost_paths.count && named < MAX_NAMED_IN_MESSAGE; named++)
        buffer_add_format(message, "%s%s", named ? ", " : "", recording->lost_paths.items[named]);
    if (summary->lost_count > named)
        buffer_add_format(message, " and %zu more files (`cordon diff %s` names them)", summary->lost_count - named,
                          recording->step.id);
    buffer_add_text(message, " cannot be undone: ");
    if (summary->lost_cause == EDQUOT)
        buffer_add_format(message, "old versions are kept up to %s, which undo_max_size in the config sets",
                          format_size(recording->limits.max_bytes, size));
    else if (summary->lost_cause == ENOSPC)
        buffer_add_text(message, "the disk that holds the state folder has too little room for old versions");
    else
        buffer_add_format(message, "an old version could not be kept (%s)", strerror((int)summary->lost_cause));
}

static void describe_gap(const struct recording *recording, struct buffer *message)
{
    const struct step_summary *summary = &recording->step.summary;
    if (recording->step.dir < 0)
        buffer_add_format(message, "nothing that this command changed can be undone: %s", recording->failure);
    if (summary->lost_count)
        describe_losses(recording, message);
    if (summary->cut_cause)
        buffer_add_format(message, "%sthe command's later changes cannot be undone: their list could not be kept (%s)",
                          message->size ? "; " : "", strerror((int)summary->cut_cause));
}

void recording_report(struct recording *recording, json_t *result)
{
    const struct step *step = &recording->step;
    AUTO(buffer_free) struct buffer message = { 0 };
    if (step->dir >= 0)
        json_object_set_new(result, "step", json_string(step->id));
    add_held(recording, result);
    describe_gap(recording, &message);
    if (message.size)
        json_object_set_new(result, "cannot_undo",
                            json_pack("{so sI so sb}", "message", json_text(message.data), "count",
                                      (json_int_t)step->summary.lost_count, "paths", json_texts(&recording->lost_paths),
                                      "unrecorded", step->dir < 0 || step->summary.cut_cause));
}
