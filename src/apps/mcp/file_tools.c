#include "apps/mcp/file_tools.h"

#include "api/steps.h"
#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>
#include <string.h>

/* Reading starts from the top each time, and keeps every other call waiting. */
enum { MAX_OFFSET_BYTES = 1 << 30 };

/* Reads a little more than a reply holds, so that the caller can tell whether there is more. */
static int read_from(cordon_file *file, uint64_t offset, struct buffer *text, cordon_error *error)
{
    char piece[CORDON_FILE_PIECE_BYTES];
    for (int got = 1; got > 0 && text->size <= SESSION_MAX_REPLY_BYTES && !text->failed;) {
        if ((got = cordon_file_read(file, piece, sizeof(piece), error)) < 0)
            return got;
        size_t skipped = offset < (uint64_t)got ? (size_t)offset : (size_t)got;
        offset -= skipped;
        buffer_add(text, piece + skipped, (size_t)got - skipped);
    }
    return text->failed ? fail_memory(error) : 0;
}

/* A model writes back what it has read, so no byte may be replaced. The ends of a piece may cut a character. */
static bool is_text(const struct buffer *text, bool is_inner)
{
    size_t end = text->size > SESSION_MAX_REPLY_BYTES ? SESSION_MAX_REPLY_BYTES - 3 : text->size;
    size_t at = 0;
    while (is_inner && at < 3 && at < end && (text->data[at] & 0xc0) == 0x80)
        at++;
    for (size_t length = 1; at < end && length; at += length)
        length = text->data[at] ? text_utf8_length(text->data + at, text->size - at) : 0;
    return at >= end;
}

int file_tools_read(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    uint64_t offset = (uint64_t)json_integer_value(json_object_get(arguments, "offset"));
    if (offset > MAX_OFFSET_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the offset is over the limit of 1 GiB: use run_command with tail");
    AUTO_FILE cordon_file *file = cordon_sandbox_read(session->sandbox, path, error);
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!file || read_from(file, offset, &text, error) < 0)
        return -error->code;
    if (!is_text(&text, offset > 0))
        return fail(error, CORDON_ERROR_INVALID,
                    "'%s' is not text in UTF-8: use run_command, with iconv, base64 or xxd", path);
    if (text.size > SESSION_MAX_REPLY_BYTES) {
        size_t kept = SESSION_MAX_REPLY_BYTES;
        while (kept > SESSION_MAX_REPLY_BYTES - 3 && (text.data[kept] & 0xc0) == 0x80) /* within a character */
            kept--;
        buffer_truncate(&text, kept);
        buffer_add_format(&text, "\n[truncated: the file goes on at offset %" PRIu64 "]\n", offset + text.size);
    }
    session_answer(session, id, &text, false);
    return 0;
}

int file_tools_write(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    const json_t *content = json_object_get(arguments, "content");
    struct buffer text = { 0 };
    AUTO(strings_free) struct strings held = { 0 };
    int64_t began_ms = clock_wall_ms();
    AUTO_FILE cordon_file *file = cordon_sandbox_write(session->sandbox, path, 0, CORDON_FILE_PARENTS, error);
    if (!file || cordon_file_write(file, json_string_value(content), json_string_length(content), error) < 0 ||
        cordon_file_finish(file, error) < 0)
        return -error->code;
    steps_await_ended(cordon_sandbox_id(session->sandbox), began_ms);
    steps_name_held(cordon_sandbox_id(session->sandbox), began_ms, &held);
    buffer_add_format(&text, "Wrote %zu bytes to %s", json_string_length(content), path);
    for (size_t i = 0; i < held.count; i++)
        buffer_add_format(&text, "\n[cordon: %s]", held.items[i]);
    if (held.count)
        buffer_add_text(&text, "\n[cordon: a held file is not in place until the user applies it.]");
    session_answer(session, id, &text, false);
    return 0;
}

static void add_entry(struct buffer *text, const json_t *entry)
{
    const char *type = json_member_text(entry, "type");
    const char *target = json_member_text(entry, "target");
    AUTO_FREE char *name = text_printable(json_member_text(entry, "name"));
    AUTO_FREE char *link = text_printable(target ? target : "");
    if (!name || !link)
        text->failed = true;
    else if (target)
        buffer_add_format(text, "%s -> %s\n", name, link);
    else if (text_equal(type, "file"))
        buffer_add_format(text, "%s (%lld bytes)\n", name, json_integer_value(json_object_get(entry, "size_bytes")));
    else
        buffer_add_format(text, "%s (%s)\n", name, type);
}

int file_tools_list(struct mcp_session *session, json_t *id, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    AUTO_JSON json_t *entries =
        report_parse(cordon_sandbox_list_folder(session->sandbox, path && path[0] ? path : ".", error), error);
    struct buffer text = { 0 };
    size_t shown = 0;
    if (!entries)
        return -error->code;
    while (shown < json_array_size(entries) && text.size < SESSION_MAX_REPLY_BYTES)
        add_entry(&text, json_array_get(entries, shown++));
    if (shown < json_array_size(entries))
        buffer_add_format(&text, "[truncated: %zu more entries]\n", json_array_size(entries) - shown);
    if (shown == 0)
        buffer_add_text(&text, "[empty]\n");
    session_answer(session, id, &text, false);
    return 0;
}
