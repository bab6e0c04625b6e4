/* One untrusted file of a stack, as its readers get it, and the caps on what it may hold. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

enum {
    STACK_MAX_SERVICES = 32,
    STACK_MAX_NETWORKS = 8,
    STACK_MAX_MOUNTS = 64, /* of one service */
    STACK_MAX_ENV_FILES = 16,
    STACK_MAX_VARIABLES = 1024,   /* in one file of them */
    STACK_MAX_REFERENCES = 16384, /* to variables, in one file */
    STACK_MAX_NESTING = 16,       /* of ${A:-${B}} */
};

struct source_file {
    const char *name; /* for messages */
    const void *bytes;
    size_t size;
    const struct strings *variables; /* NAME=VALUE, all that ${NAME} may read; or NULL */
    const char *main;                /* the service that was asked for, or NULL */
};

/* Copies the contents, and refuses a NUL, which would hide what follows it from a check. Free `*text` either way. */
int source_file_text(const struct source_file *source, char **text, cordon_error *error);
