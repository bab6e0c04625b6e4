#include "apps/cli/output.h"

#include "base/scope.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { TABLE_MAX_COLUMNS = 16, TABLE_GAP = 2 };

int print_report(struct call *call, json_t *report)
{
    size_t layout = JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    if (!report && call->error.code)
        return -call->error.code;
    AUTO_FREE char *text = report ? json_dumps(report, layout) : NULL;
    if (!text)
        return fail_memory(&call->error);
    return puts(text) < 0 ? fail_errno(&call->error, "write to stdout") : 0;
}

int print_json(struct call *call, const char *report)
{
    AUTO_JSON json_t *value = report ? json_loads(report, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
    return report && !value ? fail_memory(&call->error) : print_report(call, value);
}

int print_line(struct call *call, const char *text)
{
    return puts(text) < 0 || fflush(stdout) != 0 ? fail_errno(&call->error, "write to stdout") : 0;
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

struct cell cell_bytes(const json_t *value)
{
    static const char units[] = "BKMGTPE";
    struct cell cell = { "-" };
    double amount = json_number_value(value);
    size_t unit = 0;
    for (; (amount >= 1024 || amount <= -1024) && units[unit + 1]; unit++)
        amount /= 1024;
    if (json_is_number(value))
        text_print(cell.text, sizeof(cell.text), "%.*f%c", unit ? 1 : 0, amount, units[unit]);
    return cell;
}

struct cell cell_number(const json_t *value)
{
    struct cell cell = { "-" };
    if (json_is_number(value))
        text_print(cell.text, sizeof(cell.text), "%.*f", json_is_real(value) ? 2 : 0, json_number_value(value));
    return cell;
}

const json_t *member_of(const json_t *object, const char *group, const char *name)
{
    return json_object_get(json_object_get(object, group), name);
}
