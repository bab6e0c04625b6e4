/* Keeps read-only the files of a repository through which git on the host could be made to run something: its hooks,
 * its config, and those that lead git to other ones. */
#pragma once

#include "plan/git/config_file.h"
#include "plan/planner.h"

planner_step git_protection_apply;

/* Its context is the planner. Protects the hooks folder or the included file that a setting names. */
gitconfig_visitor git_protection_note_setting;
