/* Looks through an audit's roots for guarded files, within limits that keep its cost apart from the size of the tree.
 *
 * First come the folders that lead to a guarded name and those that changed during the run, up to 8,192 of them. Then
 * come 512 others, from the top down, and dependency folders last. It ends after 200,000 names or two seconds. */
#pragma once

#include "workspace/audit/state.h"

/* Whether a file of that mode is one to judge, or a folder stands on the way to one. */
bool search_is_guarded(struct guard *guard, const char *path, mode_t mode);

/* Appends the guarded files that are reached from the top of a root through such folders alone, and those folders. This
 * one and the next return whether they saw all that they were to see. */
bool search_known_places(const struct audit *audit, struct guard *guard, struct strings *files);

/* Appends the guarded files that may have changed during the run, and the changed folders of which that cannot be told.
 * All that is in `new_folders` counts as changed. */
bool search_changes(const struct audit *audit, struct guard *guard, const struct strings *new_folders,
                    struct strings *files, struct strings *unchecked_folders);
