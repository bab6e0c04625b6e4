/* What the command prints on stdout. Much of it comes from inside a sandbox, so none of it may drive a terminal. */
#pragma once

#include "apps/cli/call.h"
#include "apps/common/say.h"

/* These print a report, as text or as a value, indented. A NULL report passes call->error on. */
int print_json(struct call *call, const char *report);
int print_report(struct call *call, json_t *report);
/* At once, and as it is. */
int print_line(struct call *call, const char *text);

/* Rows of cells, printed in aligned columns and made printable. Zeroed but for `columns` is empty. */
struct table {
    size_t columns;
    struct strings cells;
};
/* Takes `columns` strings; NULL prints as "-". */
void table_add(struct table *table, ...);
/* Prints and frees. */
void table_print(struct table *table);

struct cell {
    char text[64];
};

/* Rounded for people. Anything but a number is "-". */
struct cell cell_bytes(const json_t *value);
struct cell cell_number(const json_t *value);

/* A member of a member. */
const json_t *member_of(const json_t *object, const char *group, const char *name);
