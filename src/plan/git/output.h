/* Collects the git settings that go into a sandbox, as the text of a config file or as a list. */
#pragma once

#include "base/buffer.h"
#include "plan/git/allowed_keys.h"

struct git_output {
    struct buffer text;
    struct strings *pairs; /* if not NULL, takes the keys and values in place of `text` */
};

void git_output_add(struct git_output *output, const char *key, const char *value);
/* In place of an alias or a command that holds a secret, adds one that fails. For other kinds it adds nothing. */
void git_output_add_failure(struct git_output *output, enum git_key_kind kind, const char *key);
