/* Lets an audit ask the history of the workspace's own repository, so that a `git switch` inside is not taken for
 * planting. Other repositories' refs were not noted beforehand, so nothing is believed of them. */
#pragma once

#include "plan/plan.h"

struct audit_history;

/* Notes the refs, before a command can change them. Borrows both arguments. NULL if there is no history to ask. */
struct audit_history *audit_history_open(const struct plan *plan, const struct guard_setup *roots);
/* These two accept NULL. `fd` has the contents of the regular file at the host's `path`. */
bool audit_history_has(struct audit_history *history, const char *path, mode_t mode, int fd);
void audit_history_close(struct audit_history *history);
