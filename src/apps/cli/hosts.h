/* What the operator's verbs share. */
#pragma once

#include "apps/cli/cli.h"

struct cell {
    char text[64];
};

/* Rounded for people. Anything but a number is "-". */
struct cell cell_bytes(const json_t *value);
struct cell cell_number(const json_t *value);

const json_t *member_of(const json_t *object, const char *group, const char *name);
int print_report(struct call *call, json_t *report);
