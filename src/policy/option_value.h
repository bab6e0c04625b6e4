/* Checks the values of the options that take a text or a list, and gives the form in which each is stored. */
#pragma once

#include "base/buffer.h"

struct option_value {
    const char *key, *text;
    const char *const *choices; /* the option's, or NULL */
    bool from_cwd;              /* a relative path starts from the current directory; else it is stored as it is */
};

/* Appends the form in which the value is stored. */
typedef int option_value_reader(const struct option_value *value, struct buffer *stored, cordon_error *error);

/* A pattern that was typed in a folder is stored with this between the two. It holds from there and from the workspace,
 * and at any depth if it has no slash of its own. */
#define OPTION_PATTERN_START "/./"

option_value_reader option_value_path, option_value_path_or_pattern, option_value_mount, option_value_program,
    option_value_device, option_value_variable, option_value_descriptor, option_value_input, option_value_host_rule,
    option_value_secret, option_value_word, option_value_name, option_value_label, option_value_choice;

/* Appends `path` with its "~" expanded. A relative one is put beneath the current directory if `from_cwd`. */
int option_value_expand_path(const char *path, bool from_cwd, struct buffer *out, cordon_error *error);
