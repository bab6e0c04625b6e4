/* For `cordon learn`. Like api/foreground.h, this takes over the whole process. */
#pragma once

#include "api/foreground.h"

/* Runs the command as foreground_run does, with more open to it, and writes the policy file that it needed to
 * `output_path`. If that is NULL the file goes to stdout, and the command's stdout to stderr. Returns the command's
 * exit status, or a negative code. */
int learn_run(const struct foreground *foreground, cordon_command *command, const char *output_path,
              cordon_error *error);
