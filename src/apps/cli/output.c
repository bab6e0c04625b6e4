/* What the command prints. Much of it comes from inside a sandbox, so none of it may drive a terminal. */
#include "apps/cli/cli.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { TABLE_MAX_COLUMNS = 16, TABLE_GAP = 2 };

void say(const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    /* In one write, so that the command's own output cannot split the line. */
    AUTO_FREE char *line = printable ? text_format("cordon: %s\n", printable) : NULL;
    const char *shown = line ? line : "cordon: out of memory\n";
    (void)write_all(STDERR_FILENO, shown, strlen(shown));
}

int print_json(struct call *call, const char *report)
{
    if (!report)
        return call->error.code ? -call->error.code : fail_memory(&call->error);
    AUTO_JSON json_t *value = json_loads(report, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    size_t layout = JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    AUTO_FREE char *text = value ? json_dumps(value, layout) : NULL;
    if (!text)
        return fail_memory(&call->error);
    return puts(text) < 0 ? fail_errno(&call->error, "write to stdout") : 0;
}

void table_add(struct table *table, ...)
{
    va_list cells;
    va_start(cells, table);
    for (size_t i = 0; i < table->columns; i++) {
        const char *cell = va_arg(cells, const char *);
        strings_adopt(&table->cells, text_printable(cell ? cell : "-"));
    }
    va_end(cells);
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void table_print(struct table *table)
{
    int widths[TABLE_MAX_COLUMNS] = { 0 };
    size_t count = table->cells.failed || table->columns > TABLE_MAX_COLUMNS ? 0 : table->cells.count;
    if (table->cells.failed)
        say("out of memory");
    for (size_t i = 0; i < count; i++) {
        int width = count_characters(table->cells.items[i]);
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }
    int padding = 0; /* owed to the cells before, and dropped at the end of a row */
    for (size_t i = 0; i < count; i++) {
        const char *cell = table->cells.items[i];
        size_t column = i % table->columns;
        if (cell[0]) {
            printf("%*s%s", padding, "", cell);
            padding = 0;
        }
        padding += widths[column] - count_characters(cell) + TABLE_GAP;
        if (column + 1 == table->columns) {
            putchar('\n');
            padding = 0;
        }
    }
    strings_free(&table->cells);
}
