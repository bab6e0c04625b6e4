/* The readers of the option table's texts and lists. */
#pragma once

#include "policy/option.h"

option_reader read_path, read_mount, read_program, read_device, read_variable, read_descriptor, read_input,
    read_host_rule, read_provider, read_word, read_name, read_label;

/* Appends `path` with its "~" expanded. A relative one is put beneath the current directory if `from_cwd`. */
int expand_path(const char *path, bool from_cwd, struct buffer *out, cordon_error *error);
