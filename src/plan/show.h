/* Adds the host's files, and Cordon's own folders and files, to the view of a plan. */
#pragma once

#include "plan/planner.h"

/* See entry.as_caller. */
bool show_reaches_as_caller(const struct planner *planner, const struct resolution *found, enum origin origin,
                            bool writable);

/* Shows the links that led to what was found. */
void show_links(struct planner *planner, const struct resolution *found, enum origin origin);
/* Shows it at its own path, with those links. */
void show_found(struct planner *planner, const struct resolution *found, enum origin origin, bool writable);
/* Shows `name` in `folder` read-only, if it exists and no planted link leads to it. Returns whether it did. */
bool show_if_present(struct planner *planner, const char *folder, const char *name, enum origin origin);
/* Puts a file with these contents where `path` leads. */
void show_generated(struct planner *planner, const char *path, const char *contents);
/* Puts an empty, writable folder where `path` leads. */
void show_private_folder(struct planner *planner, const char *path, mode_t permissions);
