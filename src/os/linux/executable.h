/* Which files the kernel executes when a command is started. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

/* Adds the command's own file and its loaders: a script's interpreter, the program that `#!/usr/bin/env` names, and an
 * ELF file's dynamic loader. A name with no slash is looked up along `search_path`. A folder is added with the system's
 * dynamic loader. False if the command itself is not found. */
bool executable_collect(const char *command, const char *search_path, struct strings *files);

struct shebang {
    char interpreter[256];
    char program[256]; /* what the interpreter is to look up, if it is env; else empty */
};

/* Parses the start of a file, which may be hostile. False if it is no script. */
bool executable_parse_shebang(struct cursor head, struct shebang *shebang);
