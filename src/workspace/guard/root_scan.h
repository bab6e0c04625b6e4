/* Looks for what guards a path from aside, which the folders above that path do not tell: submodules, worktrees and
 * nested repositories whose settings reach out of their own work tree, and links at guarded names. */
#pragma once

#include "workspace/guard/state.h"

/* Learns the rules, every submodule and worktree of the repositories that it meets, and the folders nearest the top of
 * each root. Its cost does not grow with the tree. It is repeated when due, the later the more it cost. */
void root_scan_if_due(struct guard *guard, uint64_t now_us);
/* Learns every repository in the roots, once. -1 with errno set if there is too much, or a folder cannot be read. */
int root_scan_everything(struct guard *guard);
