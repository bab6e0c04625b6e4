/* Showing what programs need, read-only and unasked. Nothing here shows the home, a folder above the workspace, or
 * what a planted link leads to. */
#pragma once

#include "plan/planner.h"

/* Shows a file, or a folder less the credentials that tools keep at its top. Returns whether it is now visible. */
bool show_toolchain(struct survey *survey, const char *path);
/* Shows the libraries, headers and data of an installation. */
void show_installation(struct survey *survey, const char *prefix);
/* Shows an executable file, and what it needs. */
void show_program(struct survey *survey, const char *folder, const char *name);
/* The same for each link in a folder. */
void show_linked_programs(struct survey *survey, const char *folder);

/* Shows the packages that Node would load from `real`, if that is within a node_modules. Returns whether it is. */
bool show_node_modules(struct survey *survey, const char *real);
/* Shows what a package would publish, for a program of one that is only linked into a node_modules. */
bool show_linked_package(struct survey *survey, const struct resolution *program);

/* Passes on the variables that choose tools, libraries and flags, and shows what they name. */
void pass_build_variables(struct survey *survey);
