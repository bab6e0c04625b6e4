#include "apps/mcp/result_notes.h"

#include "api/long_lived.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { MAX_DENIALS_BYTES = SESSION_MAX_REPLY_BYTES / 2 };

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_member_text(object, name);
    return text ? text : "";
}

/* The library's results may be shown to a model: only the command line's say which hidden files the host has. */
static void add_denial(const json_t *denial, struct buffer *text)
{
    if (text_after(text_of(denial, "rule"), "held: ")) /* the summary names those */
        return;
    AUTO_FREE char *line =
        text_format("%s denied: %.300s (%s). If it is needed, tell the user: %s", text_of(denial, "kind"),
                    text_of(denial, "target"), text_of(denial, "rule"), text_of(denial, "remedy"));
    AUTO_FREE char *shown = line ? text_printable(line) : NULL;
    if (shown)
        buffer_add_format(text, "[cordon: %s]\n", shown);
}

bool result_notes_add(const cordon_result *result, bool was_stopped, struct buffer *text)
{
    AUTO_JSON json_t *fields = json_loads(cordon_result_json(result), 0, NULL);
    AUTO_JSON json_t *denials = json_incref(json_object_get(fields, "denials"));
    AUTO(strings_free) struct strings lines = { 0 };
    size_t shown = 0;
    for (size_t start = text->size; shown < json_array_size(denials) && text->size - start < MAX_DENIALS_BYTES; shown++)
        add_denial(json_array_get(denials, shown), text);
    json_int_t left_out =
        json_integer_value(json_object_get(fields, "denials_dropped")) + (json_int_t)(json_array_size(denials) - shown);
    if (left_out > 0)
        buffer_add_format(text, "[cordon: and %lld more denials]\n", left_out);
    json_object_del(fields, "denials");
    json_object_del(fields, "denials_dropped");
    json_object_del(fields, "denials_told");
    if (was_stopped)
        json_object_del(fields, "outcome");
    long_lived_summarize_result(fields, &lines);
    for (size_t i = 0; i < lines.count; i++)
        buffer_add_format(text, "[cordon: %s]\n", lines.items[i]);
    if (text_equal(json_member_text(fields, "outcome"), "timeout"))
        buffer_add_text(text, "[cordon: timeout_seconds or background gives it longer, within the user's limit]\n");
    return shown > 0;
}

/* Cordon does not hear of every refused file or socket, but the command usually tells. */
bool result_notes_sound_refused(const struct buffer *output)
{
    static const char *const phrases[] = { "Read-only file system",  "Permission denied", "Operation not permitted",
                                           "Network is unreachable", "Could not resolve", "name resolution",
                                           "Device or resource busy" };
    for (size_t i = 0; output->size && i < COUNT_OF(phrases); i++)
        if (memmem(output->data, output->size, phrases[i], strlen(phrases[i])))
            return true;
    return false;
}
