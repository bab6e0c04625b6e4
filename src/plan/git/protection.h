/* Keeps read-only the files of a repository through which git on the host could be made to run something: its hooks,
 * its config, and those that lead git to other ones. This is for a sandbox without a broker. What is usually tracked,
 * such as an editor's settings or a hook manager's scripts, gets no mount, on which `git switch` would stop half-way:
 * the audit (workspace/audit/audit.h) checks that afterwards. */
#pragma once

#include "plan/git/config_file.h"
#include "plan/planner.h"

planner_step git_protection_apply;

/* Its context is the planner. Protects the hooks folder or the included file that a setting names. */
gitconfig_visitor git_protection_note_setting;
