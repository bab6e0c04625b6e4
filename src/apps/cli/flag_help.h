/* A verb's own flags and the policy's options, described alike for help, the man page and shell completion. */
#pragma once

#include "apps/cli/call.h"

enum { HELP_MAX_FLAGS = OPTIONS_MAX_COUNT + 32, HELP_TEXT_SIZE = 256 };

struct flag_help {
    struct option_info info;
    bool is_own;
    char synopsis[HELP_TEXT_SIZE]; /* such as "--memory SIZE" */
    char text[HELP_TEXT_SIZE];     /* the help, with the choices */
};

/* False after the last option. */
bool flag_help_of_option(size_t index, struct flag_help *out);
/* All that the verb takes, its own first. Returns their number. */
size_t flag_help_of_verb(const struct verb *verb, struct flag_help out[HELP_MAX_FLAGS]);
