#include "apps/mcp/text_edit.h"

#include "base/scope.h"

#include <string.h>

static bool starts_with_crlf(struct cursor text)
{
    return text.left >= 2 && text.at[0] == '\r' && text.at[1] == '\n';
}

/* Takes as much of the file as `size` bytes of the searched copy stand for. */
static struct cursor take(struct cursor *contents, size_t size, bool folds_crlf)
{
    struct cursor rest = *contents;
    for (; size; size--)
        cursor_bytes(&rest, folds_crlf && starts_with_crlf(rest) ? 2 : 1);
    return cursor_slice(contents, contents->left - rest.left);
}

static void add_searched_copy(struct buffer *copy, struct cursor contents, bool folds_crlf)
{
    char *room = buffer_reserve(copy, contents.left + 1);
    size_t size = 0;
    for (; room && contents.left; cursor_u8(&contents))
        if (!folds_crlf || !starts_with_crlf(contents))
            room[size++] = (char)contents.at[0];
    if (room)
        buffer_commit(copy, size);
}

static const char *find(const struct buffer *searched, const char *from, struct cursor text)
{
    return memmem(from, (size_t)(searched->data + searched->size - from), text.at, text.left);
}

static size_t line_at(const struct buffer *searched, const char *place)
{
    size_t line = 1;
    for (const char *at = searched->data; at < place; at++)
        line += *at == '\n';
    return line;
}

/* The end of the line that a place is on, looked for once a line. The last line may have none, and goes by the one
 * before it. */
struct line_end {
    const uint8_t *newline;
    bool is_crlf;
};

static void find_line_end(struct line_end *found, struct cursor whole, const uint8_t *place)
{
    const uint8_t *end = whole.at + whole.left;
    if (found->newline && found->newline >= place)
        return;
    const uint8_t *next = memchr(place, '\n', (size_t)(end - place));
    const uint8_t *nearest = next ? next : memrchr(whole.at, '\n', whole.left);
    *found = (struct line_end){ next ? next : end, nearest && nearest > whole.at && nearest[-1] == '\r' };
}

static void add_new_text(struct buffer *edited, struct cursor text, bool wants_crlf)
{
    for (const uint8_t *newline; wants_crlf && text.left && (newline = memchr(text.at, '\n', text.left));) {
        struct cursor line = cursor_slice(&text, (size_t)(newline - text.at));
        buffer_add(edited, line.at, line.left);
        buffer_add_text(edited, line.left && line.at[line.left - 1] == '\r' ? "\n" : "\r\n");
        cursor_u8(&text);
    }
    buffer_add(edited, text.at, text.left);
}

static int check_matches(const struct text_edit *edit, const struct buffer *searched, const char *first,
                         cordon_error *error)
{
    if (!first)
        return fail(error, CORDON_ERROR_NOT_FOUND,
                    "old_string is not in the file; it must match exactly, with its spaces and tabs");
    const char *second = edit->replaces_all ? NULL : find(searched, first + 1, edit->old_text);
    if (second)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "old_string is in the file more than once, first on lines %zu and %zu; give more of the text "
                    "around it, or set replace_all",
                    line_at(searched, first), line_at(searched, second));
    return 0;
}

int text_edit_apply(struct text_edit *edit, struct cursor contents, struct buffer *edited, cordon_error *error)
{
    if (!edit->old_text.left)
        return fail(error, CORDON_ERROR_INVALID, "old_string is empty; write_file makes a whole file");
    const struct cursor whole = contents;
    bool folds_crlf = !memchr(edit->old_text.at, '\r', edit->old_text.left);
    AUTO(buffer_free) struct buffer searched = { 0 };
    add_searched_copy(&searched, contents, folds_crlf);
    if (searched.failed)
        return fail_memory(error);
    const char *match = find(&searched, searched.data, edit->old_text);
    int status = check_matches(edit, &searched, match, error);
    if (status < 0)
        return status;
    struct line_end line_end = { 0 };
    edit->first_line = line_at(&searched, match);
    edit->count = 0;
    for (const char *done = searched.data; match && edited->size <= TEXT_EDIT_MAX_BYTES; edit->count++) {
        struct cursor kept = take(&contents, (size_t)(match - done), folds_crlf);
        buffer_add(edited, kept.at, kept.left);
        find_line_end(&line_end, whole, contents.at);
        add_new_text(edited, edit->new_text, folds_crlf && line_end.is_crlf);
        take(&contents, edit->old_text.left, folds_crlf);
        done = match + edit->old_text.left;
        match = find(&searched, done, edit->old_text);
    }
    buffer_add(edited, contents.at, contents.left);
    if (edited->size > TEXT_EDIT_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the file would be over the limit of %d MiB", TEXT_EDIT_MAX_BYTES >> 20);
    return edited->failed ? fail_memory(error) : 0;
}
