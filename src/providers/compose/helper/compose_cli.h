/* Compose itself. It gets only files made here, and nothing of the caller's environment or Docker config. */
#pragma once

#include "providers/compose/helper/stack.h"

/* Writes "NAME.json" in the current folder, in a form in which Compose finds nothing to interpolate. Takes `file`. */
int compose_cli_write(const char *name, json_t *file, cordon_error *error);
/* Runs Compose on that file, and gives up when the keeper goes. `output_tail` gets the end of its output, on one line.
 */
int compose_cli_run(const struct stack *stack, const char *file, const char *const *arguments, unsigned timeout_s,
                    struct buffer *output_tail, cordon_error *error);
/* Fails if the keeper goes meanwhile. */
int compose_cli_pause(int timeout_ms, cordon_error *error);
