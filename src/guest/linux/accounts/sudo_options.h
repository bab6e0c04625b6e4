/* The command line of the sandbox's `sudo`. */
#pragma once

#include "base/list.h"

struct sudo_options {
    const char *user, *group, *directory;
    bool login, shell, keeps_home, sets_home, keeps_groups, in_background;
    enum { SUDO_RUN, SUDO_NOTHING, SUDO_LIST, SUDO_VERSION, SUDO_HELP } action;
    char **assignments; /* NAME=VALUE, up to `command` */
    char **command;     /* ends with NULL, and may be empty */
};

extern const char sudo_usage[];

/* False once it has said what is wrong. */
bool sudo_options_read(int argc, char **argv, struct sudo_options *options);
