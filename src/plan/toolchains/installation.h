/* Shows an installed toolchain, read-only and unasked. Only the parts that a program needs are shown, since the folder
 * above a "bin" may as well be a project or hold an account's tokens. Nothing here shows the home, a folder above the
 * workspace, or what a planted link leads to. */
#pragma once

#include "plan/planner.h"

/* Shared folders and those above the workspace hold more than programs. */
bool installation_is_too_wide(const struct planner *planner, const char *real);

/* Shows a file, or a folder less the credentials that tools keep at its top. Returns whether it is now visible. */
bool installation_show_whole(struct planner *planner, const char *path);
/* Shows the libraries, headers and data beneath `prefix`. */
void installation_show(struct planner *planner, const char *prefix);
/* The same for the folder above `folder`, if that is one for programs, such as "bin". */
void installation_show_around(struct planner *planner, const char *folder);
/* Shows the version manager, such as pyenv, that `folder` lies in. Returns whether there is one. */
bool installation_show_manager(struct planner *planner, const char *folder);
