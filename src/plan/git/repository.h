#pragma once

#include "plan/git/config_reader.h"

/* Its context is the survey. Protects the hooks folder or the included file that a setting names. */
gitconfig_visitor protect_named_by_git;
