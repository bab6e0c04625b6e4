/* The steps that plan a private root. Each does nothing for a plan without one. */
#pragma once

#include "plan/planner.h"

/* Before any step that depends on the account. */
planner_step private_root_choose;
/* In place of the usual additions to /etc/passwd and /etc/group, whose contents these are. */
void private_root_list_accounts(struct planner *planner, const struct buffer *users, const struct buffer *groups);
/* Once all is shown and covered, and before the entries get their places. */
planner_step private_root_mark_folders;
/* Last, since it goes by the finished view. */
planner_step private_root_add_seeds;
