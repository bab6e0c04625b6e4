/* What a model is told of a command's result: limits, held files, and each denial with its remedy. */
#pragma once

#include "apps/mcp/session.h"

/* Appends a line for each. `was_stopped` says that the model had the command killed. Returns whether it named a
 * denial. */
bool result_notes_add(const cordon_result *result, bool was_stopped, struct buffer *text);

/* Whether a command's output reads as if the sandbox had refused it something. */
bool result_notes_sound_refused(const struct buffer *output);
