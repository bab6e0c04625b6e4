/* Which of git's settings may go into a sandbox. They pass by this list: any tool can keep a token in git's config. */
#pragma once

#include <stdbool.h>

enum git_key_kind {
    GIT_KEY_WITHHELD,
    GIT_KEY_PLAIN,
    GIT_KEY_IDENTITY, /* may look random, and is no secret */
    GIT_KEY_ALIAS,    /* these two must fail if they are withheld, where leaving them out would change the result */
    GIT_KEY_COMMAND,
    GIT_KEY_INTERACTIVE, /* a pager or an editor, for which git has a default */
    GIT_KEY_PATH,        /* names something that need not be there */
    GIT_KEY_FILE,        /* names a harmless file that git reads */
    GIT_KEY_FOLDER,      /* names a folder of such files, or of hooks */
    GIT_KEY_INCLUDE,
    GIT_KEY_PROXY,
    GIT_KEY_SIGNING_KEY,
};

/* `key` is as a gitconfig_visitor gets it. */
enum git_key_kind git_key_kind(const char *key);

/* Whether a secret seems to be written into a setting of that kind. */
bool git_key_holds_secret(enum git_key_kind kind, const char *key, const char *value);
