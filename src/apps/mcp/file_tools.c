#include "apps/mcp/file_tools.h"

#include "api/steps.h"
#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "apps/mcp/arguments.h"
#include "apps/mcp/text_edit.h"
#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

/* Reading starts from the top each time, and keeps every other call waiting. */
enum { MAX_OFFSET_BYTES = 1 << 30 };
/* 5 MiB in base64. Models' APIs refuse larger images, and with them the whole conversation. */
enum { MAX_IMAGE_BYTES = 3840 << 10 };

/* Reads a little more than `max_bytes`, so that the caller can tell whether there is more. */
static int read_from(const struct request *request, const char *path, uint64_t offset, size_t max_bytes,
                     struct buffer *text, cordon_error *error)
{
    AUTO_FILE cordon_file *file = cordon_sandbox_read(request->session->sandbox, path, error);
    if (!file)
        return -error->code;
    char piece[CORDON_FILE_PIECE_BYTES];
    for (int got = 1; got > 0 && text->size <= max_bytes && !text->failed;) {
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

int file_tools_read(struct request *request, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    uint64_t offset = arguments_count(arguments, "offset");
    if (offset > MAX_OFFSET_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the offset is over the limit of 1 GiB: use run_command with tail");
    AUTO(buffer_free) struct buffer text = { 0 };
    if (read_from(request, path, offset, SESSION_MAX_REPLY_BYTES, &text, error) < 0)
        return -error->code;
    if (!is_text(&text, offset > 0))
        return fail(error, CORDON_ERROR_INVALID,
                    "'%s' is not text in UTF-8: use read_image, or run_command with iconv, base64 or xxd", path);
    if (text.size > SESSION_MAX_REPLY_BYTES) {
        size_t kept = SESSION_MAX_REPLY_BYTES;
        while (kept > SESSION_MAX_REPLY_BYTES - 3 && (text.data[kept] & 0xc0) == 0x80) /* within a character */
            kept--;
        buffer_truncate(&text, kept);
        buffer_add_format(&text, "\n[truncated: the file goes on at offset %" PRIu64 "]\n", offset + text.size);
    }
    request_answer(request, &text, false);
    return 0;
}

static bool has_at(const struct buffer *bytes, size_t offset, const char *signature)
{
    return bytes->size >= offset + strlen(signature) && memcmp(bytes->data + offset, signature, strlen(signature)) == 0;
}

/* By its contents: a model's API refuses an image whose stated type is wrong. */
static const char *image_type(const struct buffer *bytes)
{
    if (has_at(bytes, 0, "\x89PNG\r\n\x1a\n"))
        return "image/png";
    if (has_at(bytes, 0, "\xff\xd8\xff"))
        return "image/jpeg";
    if (has_at(bytes, 0, "GIF87a") || has_at(bytes, 0, "GIF89a"))
        return "image/gif";
    return has_at(bytes, 0, "RIFF") && has_at(bytes, 8, "WEBP") ? "image/webp" : NULL;
}

int file_tools_read_image(struct request *request, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (read_from(request, path, 0, MAX_IMAGE_BYTES, &bytes, error) < 0)
        return -error->code;
    const char *type = image_type(&bytes);
    if (!type)
        return fail(error, CORDON_ERROR_INVALID,
                    "'%s' is not a PNG, JPEG, GIF or WebP image: convert it with run_command, or use read_file", path);
    if (bytes.size > MAX_IMAGE_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "'%s' is over the limit of 3.75 MiB: make a smaller copy of it", path);
    size_t capacity = sodium_base64_encoded_len(bytes.size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *data = malloc(capacity);
    if (!data)
        return fail_memory(error);
    sodium_bin2base64(data, capacity, (const uint8_t *)bytes.data, bytes.size, sodium_base64_VARIANT_ORIGINAL);
    request_answer_block(request, json_pack("{ss ss ss}", "type", "image", "data", data, "mimeType", type), false);
    return 0;
}

static struct cursor bytes_of(const json_t *arguments, const char *name)
{
    const json_t *value = json_object_get(arguments, name);
    return cursor_over(json_string_value(value), json_string_length(value));
}

static int require_unchanged(const struct request *request, const char *path, const struct buffer *old,
                             cordon_error *error)
{
    AUTO(buffer_free) struct buffer now = { 0 };
    int status = read_from(request, path, 0, old->size, &now, error);
    if (status == 0 && (now.size != old->size || (old->size && memcmp(now.data, old->data, old->size) != 0)))
        return fail(error, CORDON_ERROR_CONFLICT, "'%s' was not edited, because it changed meanwhile: read it again",
                    path);
    return status;
}

/* Replaces the file as a whole, and answers with `text` and what was held. Unless `old` is NULL, the file must still
 * have those contents. */
static int write_and_answer(struct request *request, const char *path, struct cursor contents, const struct buffer *old,
                            struct buffer *text, cordon_error *error)
{
    cordon_sandbox *sandbox = request->session->sandbox;
    AUTO(strings_free) struct strings held = { 0 };
    int64_t began_ms = clock_wall_ms();
    AUTO_FILE cordon_file *file = cordon_sandbox_write(sandbox, path, 0, old ? 0 : CORDON_FILE_PARENTS, error);
    if (!file || cordon_file_write(file, contents.at, contents.left, error) < 0 ||
        (old && require_unchanged(request, path, old, error) < 0) || cordon_file_finish(file, error) < 0)
        return -error->code;
    steps_await_ended(cordon_sandbox_id(sandbox), began_ms);
    steps_name_held(cordon_sandbox_id(sandbox), began_ms, &held);
    for (size_t i = 0; i < held.count; i++)
        buffer_add_format(text, "\n[cordon: %s]", held.items[i]);
    if (held.count)
        buffer_add_text(text, "\n[cordon: a held file is not in place until the user applies it.]");
    request_answer(request, text, false);
    return 0;
}

int file_tools_write(struct request *request, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    struct cursor contents = bytes_of(arguments, "content");
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_add_format(&text, "Wrote %zu bytes to %s", contents.left, path);
    return write_and_answer(request, path, contents, NULL, &text, error);
}

int file_tools_edit(struct request *request, const json_t *arguments, cordon_error *error)
{
    const char *path = json_member_text(arguments, "path");
    struct text_edit edit = { .old_text = bytes_of(arguments, "old_string"),
                              .new_text = bytes_of(arguments, "new_string"),
                              .replaces_all = arguments_is_on(arguments, "replace_all") };
    AUTO(buffer_free) struct buffer old = { 0 };
    AUTO(buffer_free) struct buffer edited = { 0 };
    AUTO(buffer_free) struct buffer text = { 0 };
    if (json_equal(json_object_get(arguments, "old_string"), json_object_get(arguments, "new_string")))
        return fail(error, CORDON_ERROR_INVALID, "old_string and new_string are the same");
    if (read_from(request, path, 0, TEXT_EDIT_MAX_BYTES, &old, error) < 0)
        return -error->code;
    if (old.size > TEXT_EDIT_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "'%s' is over the limit of %d MiB: use run_command", path,
                    TEXT_EDIT_MAX_BYTES >> 20);
    if (text_edit_apply(&edit, cursor_over(old.data, old.size), &edited, error) < 0) {
        error_prefix(error, "'%.500s' was not edited", path);
        return -error->code;
    }
    buffer_add_format(&text, "Replaced %zu %s in %s, %s line %zu", edit.count, edit.count == 1 ? "match" : "matches",
                      path, edit.count == 1 ? "on" : "from", edit.first_line);
    return write_and_answer(request, path, cursor_over(edited.data, edited.size), &old, &text, error);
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

int file_tools_list(struct request *request, const json_t *arguments, cordon_error *error)
{
    const char *path = arguments_text(arguments, "path");
    AUTO_JSON json_t *entries =
        report_parse(cordon_sandbox_list_folder(request->session->sandbox, path ? path : ".", error), error);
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
    request_answer(request, &text, false);
    return 0;
}
