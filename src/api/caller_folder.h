/* For the command line: an exec starts where its caller is, as a run does. */
#pragma once

#include "base/error.h"

/* Sets the command's "cwd" to the current folder, if that is within the sandbox's workspace and the sandbox was given
 * no folder to start in. A sandbox that cannot be found is left for the exec to report. */
int caller_folder_follow(const char *id_or_name, cordon_command *command, cordon_error *error);
