/* All the git files of a plan's private home as one text, for another host. A plan made there with GIT_CONFIG_GLOBAL
 * naming that text gets the same files. */
#pragma once

#include "plan/plan.h"

/* Allocates; NULL when out of memory. */
char *git_bundle(const struct plan *plan);

/* Adds the files of the bundle at `path`, and returns whether that file is one. */
struct git_files;
bool git_bundle_unpack(struct git_files *files, const char *path);
