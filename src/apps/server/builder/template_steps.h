/* The steps of a build: RUN, COPY, ENV, WORKDIR and USER. All of their work is done inside its sandbox. */
#pragma once

#include "apps/server/builder/template_shell.h"

enum { STEPS_MAX_COUNT = 256 };

/* Refuses a step that is malformed, before any is run. */
int template_steps_check(json_t *step, cordon_error *error);
/* Runs a checked step, which may change `settings`: the shell's own. Returns whether it may have changed a file. */
int template_steps_run(struct shell *shell, json_t *settings, const json_t *step);
