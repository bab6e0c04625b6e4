#include "workspace/stage/diff.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "workspace/stage/lock.h"

#include <string.h>

#define SECTION_START "diff --git "
#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"

enum { FLUSH_BYTES = 64 * 1024, STAT_NAME_COLUMNS = 60, STAT_GRAPH_COLUMNS = 40 };

struct line_count {
    size_t added, removed;
    bool binary;
};

struct writer {
    unsigned flags;
    int fd, cause;
    struct buffer out;
    FILE *input;
    char *line; /* the next one of git's, when `length` is positive */
    size_t capacity;
    ssize_t length;
};

static void flush(struct writer *writer)
{
    if (!writer->cause && (writer->out.failed || write_all(writer->fd, writer->out.data, writer->out.size) < 0))
        writer->cause = writer->out.failed ? ENOMEM : errno;
    buffer_truncate(&writer->out, 0);
}

static bool reorders_text(const unsigned char *at, size_t length)
{
    return length == 3 && at[0] == 0xe2 &&
           ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) || (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
}

/* On a terminal, a control character or a bidirectional override could hide a line from the person who reviews it. */
static void add_visibly(struct buffer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size;) {
        const unsigned char *at = (const unsigned char *)text + i;
        size_t length = text_utf8_length(text + i, size - i);
        bool control =
            (at[0] < ' ' && at[0] != '\t') || at[0] == 0x7f || (length == 2 && at[0] == 0xc2 && at[1] < 0xa0);
        bool shown = length > 0 && !control && !reorders_text(at, length);
        if (shown)
            buffer_add(out, at, length);
        else
            buffer_add_format(out, "\\x%02x", at[0]);
        i += shown ? length : 1;
    }
}

static void put_colour(struct writer *writer, const char *colour)
{
    if (colour && (writer->flags & CORDON_DIFF_COLOR))
        buffer_add_text(&writer->out, colour);
}

/* `text` is without its newline. */
static void put_line(struct writer *writer, const char *colour, const char *text, size_t size)
{
    put_colour(writer, colour);
    if (writer->flags & (CORDON_DIFF_TERMINAL | CORDON_DIFF_COLOR))
        add_visibly(&writer->out, text, size);
    else
        buffer_add(&writer->out, text, size);
    put_colour(writer, colour ? PLAIN : NULL);
    buffer_add_text(&writer->out, "\n");
    if (writer->out.size >= FLUSH_BYTES)
        flush(writer);
}

/* Takes `text`. */
static void put_header(struct writer *writer, char *text)
{
    writer->out.failed |= !text;
    if (text)
        put_line(writer, BOLD, text, strlen(text));
    free(text);
}

/* As git does, so that any bytes can be a name. */
static char *quote(const char *prefix, const char *path)
{
    struct buffer out = { 0 };
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add_format(&out, "\\%c", *at);
        else if (*at < ' ' || *at >= 0x7f)
            buffer_add_format(&out, "\\%03o", *at);
        else
            buffer_add(&out, at, 1);
    }
    const char *mark = out.size == strlen(path) ? "" : "\"";
    AUTO_FREE char *escaped = buffer_take(&out);
    return escaped ? text_format("%s%s%s%s", mark, prefix, escaped, mark) : NULL;
}

static void advance(struct writer *writer)
{
    writer->length = writer->input ? getline(&writer->line, &writer->capacity, writer->input) : -1;
    if (writer->length < 0 && writer->input && !feof(writer->input))
        writer->cause = errno;
}

/* No line of a hunk can look like the start of a section, since each has a mark in front. */
static bool in_section(const struct writer *writer)
{
    return writer->length > 0 && !text_after(writer->line, SECTION_START);
}

static bool enter_section(struct writer *writer, size_t index)
{
    if (writer->length <= 0 || !strchr(writer->line, '/') ||
        strtoull(strrchr(writer->line, '/') + 1, NULL, 10) != index)
        return false;
    advance(writer);
    return true;
}

static unsigned git_mode(mode_t mode)
{
    if (S_ISLNK(mode))
        return S_IFLNK;
    return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

static void put_modes(struct writer *writer, const struct file_pair *pair)
{
    /* Git keeps only the right to execute. Any other change of mode is shown as it is, and applies as none. */
    bool git_sees = git_mode(pair->old_mode) != git_mode(pair->new_mode);
    if (!pair->old_mode) {
        put_header(writer, text_format("new file mode %06o", git_mode(pair->new_mode)));
    } else if (!pair->new_mode) {
        put_header(writer, text_format("deleted file mode %06o", git_mode(pair->old_mode)));
    } else if (pair->old_mode != pair->new_mode) {
        put_header(writer, text_format("old mode %06o", git_sees ? git_mode(pair->old_mode) : pair->old_mode));
        put_header(writer, text_format("new mode %06o", git_sees ? git_mode(pair->new_mode) : pair->new_mode));
    }
}

static void put_index(struct writer *writer, const struct file_pair *pair, const char *ids)
{
    int length = (int)strcspn(ids, " \n");
    put_header(writer, pair->old_mode == pair->new_mode
                           ? text_format("index %.*s %06o", length, ids, git_mode(pair->new_mode))
                           : text_format("index %.*s", length, ids));
}

/* Skips git's own header, and returns its "index" line's text. */
static char *take_ids(struct writer *writer)
{
    char *ids = NULL;
    for (; in_section(writer) && !text_after(writer->line, "@@") && !text_after(writer->line, "GIT binary");
         advance(writer))
        if (!ids && text_after(writer->line, "index "))
            ids = strdup(text_after(writer->line, "index "));
    return ids;
}

static const char *colour_of(char mark)
{
    if (mark == '@')
        return CYAN;
    if (mark == '+')
        return GREEN;
    return mark == '-' ? RED : NULL;
}

/* Git has no such section for a folder, but one for each file would cost as much as the folder holds. */
static void put_move(struct writer *writer, const struct change *change, const char *b)
{
    AUTO_FREE char *a = quote("a/", change->moved_from);
    AUTO_FREE char *from = quote("", change->moved_from);
    AUTO_FREE char *to = quote("", change->path);
    if ((writer->out.failed |= !a || !from || !to))
        return;
    put_header(writer, text_format(SECTION_START "%s %s", a, b));
    put_header(writer, text_format("rename from %s", from));
    put_header(writer, text_format("rename to %s", to));
}

static void put_section(struct writer *writer, const struct file_pair *pair, size_t index)
{
    AUTO_FREE char *a = quote("a/", pair->change->path);
    AUTO_FREE char *b = quote("b/", pair->change->path);
    if ((writer->out.failed |= !a || !b))
        return;
    if (!pair->old_mode && !pair->new_mode && pair->change->moved_from) {
        put_move(writer, pair->change, b);
        return;
    }
    /* Git would leave it, and then fail to write the file. It removes an empty folder only as a submodule's. */
    if (!pair->old_mode && !pair->new_mode) {
        put_header(writer, text_format(SECTION_START "%s %s", a, b));
        put_header(writer, text_format("deleted file mode 160000"));
        return;
    }
    const char *old_name = pair->old_mode ? a : "/dev/null";
    const char *new_name = pair->new_mode ? b : "/dev/null";
    bool differs = enter_section(writer, index);
    AUTO_FREE char *ids = differs ? take_ids(writer) : NULL;
    if (!differs && !pair->opaque && pair->old_mode == pair->new_mode)
        return;
    put_header(writer, text_format(SECTION_START "%s %s", a, b));
    put_modes(writer, pair);
    if (ids)
        put_index(writer, pair, ids);
    bool binary = pair->opaque || (in_section(writer) && writer->line[0] != '@');
    bool summarised = pair->opaque || (binary && (writer->flags & CORDON_DIFF_TERMINAL));
    if (summarised) {
        put_header(writer, text_format("Binary files %s and %s differ", old_name, new_name));
    } else if (!binary && in_section(writer)) {
        put_header(writer, text_format("--- %s%s", old_name, strchr(old_name, ' ') ? "\t" : ""));
        put_header(writer, text_format("+++ %s%s", new_name, strchr(new_name, ' ') ? "\t" : ""));
    }
    for (; in_section(writer); advance(writer))
        if (!summarised)
            put_line(writer, binary ? NULL : colour_of(writer->line[0]), writer->line, (size_t)writer->length - 1);
}

static struct line_count count_section(struct writer *writer, const struct file_pair *pair, size_t index)
{
    struct line_count count = { .binary = pair->opaque };
    if (!enter_section(writer, index))
        return count;
    free(take_ids(writer));
    count.binary = in_section(writer) && writer->line[0] != '@';
    for (; in_section(writer); advance(writer)) {
        count.added += !count.binary && writer->line[0] == '+';
        count.removed += !count.binary && writer->line[0] == '-';
    }
    return count;
}

static void put_bar(struct writer *writer, const char *colour, const char *mark, size_t lines, size_t most)
{
    size_t width = most > STAT_GRAPH_COLUMNS ? (lines * STAT_GRAPH_COLUMNS + most - 1) / most : lines;
    put_colour(writer, width ? colour : NULL);
    for (size_t i = 0; i < width; i++)
        buffer_add_text(&writer->out, mark);
    put_colour(writer, width ? PLAIN : NULL);
}

static void put_stat_line(struct writer *writer, const struct file_pair *pair, struct line_count count, int width,
                          size_t most)
{
    AUTO_FREE char *name = quote("", pair->change->path);
    size_t lines = count.added + count.removed;
    writer->out.failed |= !name;
    buffer_add_format(&writer->out, " %-*s | ", width, name ? name : "");
    if (count.binary)
        buffer_add_format(&writer->out, "Bin %llu -> %llu bytes",
                          pair->old_mode ? (unsigned long long)pair->change->host.size_bytes : 0,
                          pair->new_mode ? (unsigned long long)pair->change->staged.size_bytes : 0);
    else
        buffer_add_format(&writer->out, "%*zu%s", snprintf(NULL, 0, "%zu", most), lines, lines ? " " : "");
    put_bar(writer, GREEN, "+", count.added, most);
    put_bar(writer, RED, "-", count.removed, most);
    put_line(writer, NULL, "", 0);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void put_stat(struct writer *writer, const struct file_pairs *pairs)
{
    AUTO_FREE struct line_count *counts = calloc(pairs->count + 1, sizeof(*counts));
    struct line_count total = { 0 };
    size_t most = 0;
    size_t width = 0;
    if ((writer->out.failed |= !counts) || pairs->count == 0)
        return;
    for (size_t i = 0; i < pairs->count; i++) {
        size_t length = strlen(pairs->items[i].change->path);
        counts[i] = count_section(writer, &pairs->items[i], i);
        total.added += counts[i].added;
        total.removed += counts[i].removed;
        most = counts[i].added + counts[i].removed > most ? counts[i].added + counts[i].removed : most;
        width = length > width && length <= STAT_NAME_COLUMNS ? length : width;
    }
    for (size_t i = 0; i < pairs->count; i++)
        put_stat_line(writer, &pairs->items[i], counts[i], (int)width, most);
    buffer_add_format(&writer->out, " %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n", pairs->count,
                      plural(pairs->count), total.added, plural(total.added), total.removed, plural(total.removed));
}

static int write_out(struct writer *writer, const struct file_pairs *pairs, cordon_error *error)
{
    advance(writer);
    if (writer->flags & CORDON_DIFF_STAT)
        put_stat(writer, pairs);
    for (size_t i = 0; !(writer->flags & CORDON_DIFF_STAT) && !writer->cause && i < pairs->count; i++)
        put_section(writer, &pairs->items[i], i);
    flush(writer);
    errno = writer->cause;
    if (writer->cause)
        return fail_errno(error, "write the diff");
    return writer->length > 0 ? fail(error, CORDON_ERROR_PROTOCOL, "git's output was not understood") : 0;
}

int diff_write(const struct diff_source *source, const struct changes *changes, unsigned flags, int fd,
               cordon_error *error)
{
    struct file_pairs pairs = { 0 };
    struct writer writer = { .flags = flags, .fd = fd };
    int status = compare_list_pairs(changes, &pairs, error);
    if (status == 0)
        status = compare_pairs(source, &pairs, &writer.input, error);
    if (source->on_compared)
        source->on_compared(source->owner);
    if (status == 0)
        status = write_out(&writer, &pairs, error);
    if (writer.input)
        (void)fclose(writer.input);
    free(writer.line);
    buffer_free(&writer.out);
    free(pairs.items);
    return status;
}

static void unlock_stage(void *stage)
{
    stage_unlock(stage);
}

int stage_diff(const struct stage *stage, const struct changes *changes, unsigned flags, int fd, cordon_error *error)
{
    const struct diff_source source = { .roots = stage->roots,
                                        .on_compared = unlock_stage,
                                        .owner = (void *)stage,
                                        .workspace = stage->roots[0].path,
                                        .dir = stage->dir,
                                        .is_exclusive = true };
    return diff_write(&source, changes, flags, fd, error);
}
