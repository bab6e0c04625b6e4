#include "apps/mcp/result_notes.h"

#include "api/long_lived.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

/* The kinds of denial that the command has met for itself. Any other is for the user alone, and must leave no trace in
 * an answer: one of them says which hidden files the host has. */
static const struct {
    const char *kind, *lead;
} told_kinds[] = {
    { "network", "network denied" },
    { "path", "path denied" },
    { "command", "program denied" },
};

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_member_text(object, name);
    return text ? text : "";
}

static bool add_denial(const json_t *denial, struct buffer *text)
{
    for (size_t i = 0; i < COUNT_OF(told_kinds); i++) {
        if (!text_equal(json_member_text(denial, "kind"), told_kinds[i].kind))
            continue;
        if (text_after(text_of(denial, "rule"), "held: ")) /* the summary names those */
            return true;
        AUTO_FREE char *line =
            text_format("%s: %.300s (%.300s). If it is needed, tell the user: %s", told_kinds[i].lead,
                        text_of(denial, "target"), text_of(denial, "rule"), text_of(denial, "remedy"));
        AUTO_FREE char *shown = line ? text_printable(line) : NULL;
        buffer_add_format(text, "[cordon: %s]\n", shown ? shown : told_kinds[i].lead);
        return true;
    }
    return false;
}

bool result_notes_add(const cordon_result *result, bool was_stopped, struct buffer *text)
{
    AUTO_JSON json_t *fields = json_loads(cordon_result_json(result), 0, NULL);
    AUTO_JSON json_t *denials = json_incref(json_object_get(fields, "denials"));
    AUTO(strings_free) struct strings lines = { 0 };
    bool denied = false;
    json_object_del(fields, "denials");
    json_object_del(fields, "denials_dropped");
    if (was_stopped)
        json_object_del(fields, "outcome");
    long_lived_summarize_result(fields, &lines);
    for (size_t i = 0; i < lines.count; i++)
        buffer_add_format(text, "[cordon: %s]\n", lines.items[i]);
    if (text_equal(json_member_text(fields, "outcome"), "timeout"))
        buffer_add_text(text, "[cordon: timeout_seconds or background gives it longer, within the user's limit]\n");
    for (size_t i = 0; i < json_array_size(denials); i++)
        denied |= add_denial(json_array_get(denials, i), text);
    return denied;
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
