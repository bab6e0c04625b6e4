/* Learns what a repository has git obey besides its own git folder, and marks it: the folders of hooks, the programs
 * and includes that its settings name, what links in place of those lead to, and the way to each. */
#pragma once

#include "workspace/guard/git_names.h"

/* Returns the folder's enum folder_fact, having learnt the repository whose work tree or git folder it is. */
unsigned discovery_learn(struct guard *guard, const char *folder);
