/* Looks for denials that nothing saw happen, once a command has failed.
 *
 * Reads are not intercepted, and some providers show no writes or calls either. What is left to go by is the command
 * line, its variables, a script that it names, the end of stderr, and the last writes that found no folder. Nothing
 * here looks at a hidden file of the host's, so all that it adds to the result may be shown to a model or a tenant.
 * Only `cordon run` and `cordon exec` go on to find out which of the paths exist (api/hidden_paths.h). */
#pragma once

#include "base/json.h"

struct job;

/* Adds to the job's denials, while the sandbox still stands. Returns the RESULT_HIDDEN_PATHS of client/result.h for a
 * caller who tells denials, if there are any; or NULL. */
json_t *failure_clues_examine(struct job *job);
