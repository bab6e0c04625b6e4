/* Reads git's config files from the host, while a plan is made. */
#pragma once

#include "plan/git/config_file.h"

/* Parses one file, without what it includes. A file that cannot be read is empty. */
void gitconfig_read_file(const char *path, gitconfig_visitor *visit, void *context);
/* Also reads what it includes, on whatever condition: the command can make one true. The path of each include is passed
 * on as "include.path", made absolute. */
void gitconfig_read_with_includes(const char *path, const char *home, gitconfig_visitor *visit, void *context);
