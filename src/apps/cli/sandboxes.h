/* What the verbs of long-lived sandboxes share. */
#pragma once

#include "apps/cli/cli.h"

/* Opens the sandbox that the first operand names, with its notices going to stderr. */
cordon_sandbox *call_sandbox(struct call *call);
/* On stdout, at once. */
int print_line(struct call *call, const char *text);
/* A NULL report passes call->error on. */
json_t *parse_report(struct call *call, const char *report);
