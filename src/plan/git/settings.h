#pragma once

#include "plan/plan.h"

/* All the git files of the plan's private home as one text, for another host. A plan made there with GIT_CONFIG_GLOBAL
 * naming that text gets the same files. Allocates; NULL when out of memory. */
char *git_bundle(const struct plan *plan);

struct survey;
/* Puts the user's git settings into the private home, and protects the hooks that they name. */
void survey_git_settings(struct survey *survey);
