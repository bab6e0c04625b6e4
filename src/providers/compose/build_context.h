/* Compose reads a build's context with the caller's rights, so it is given a copy that lacks what is hidden. */
#pragma once

#include "providers/compose/project.h"

/* Copies what the sandbox may see of the context, and the Dockerfile, and points `build` at the copy. */
int build_context_copy(const struct project *project, const char *name, json_t *build, cordon_error *error);
