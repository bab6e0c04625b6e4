/* The settings of git's that a command may write, by key and where needed by value. */
#pragma once

#include <stdbool.h>

/* `key` and `value` are as a gitconfig_visitor gets them. */
bool git_keys_list_has(const char *key, const char *value);
