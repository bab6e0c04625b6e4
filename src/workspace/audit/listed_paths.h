/* Checks the paths that a plan protects or denies. A mount cannot hold one that does not exist, and is lost when the
 * host replaces the file. */
#pragma once

#include "workspace/audit/state.h"

/* Takes them as they are now, at a time when only the host can have changed them. */
void listed_paths_accept(struct audit *audit);

/* Tells of each change once. What `guard` can judge by its contents is appended to `files` or `folders` instead.
 * `guard` may be NULL. */
void listed_paths_check(struct audit *audit, struct guard *guard, struct strings *files, struct strings *folders,
                        const struct audit_listener *listener);
