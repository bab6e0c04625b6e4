/* What help, the man page and shell completion share. */
#pragma once

#include "apps/cli/cli.h"
#include "policy/option.h"

enum { HELP_MAX_FLAGS = POLICY_MAX_OPTIONS + 32, HELP_TEXT_SIZE = 256 };

/* A verb's own flag or a policy option, described alike. */
struct flag_help {
    char name[OPTION_FLAG_SIZE];
    char synopsis[HELP_TEXT_SIZE]; /* such as "--memory SIZE" */
    char text[HELP_TEXT_SIZE];     /* the help, with the choices */
    const char *argument;
    const char *group;
    const struct policy_option *option; /* NULL for the verb's own */
};

void describe_option(const struct policy_option *option, struct flag_help *out);
/* All that the verb takes, its own first. Returns their number. */
size_t describe_flags(const struct verb *verb, struct flag_help out[HELP_MAX_FLAGS]);

/* On stdout. */
void print_man_page(void);
void print_option_reference(void);
