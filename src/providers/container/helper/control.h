/* A companion's end of the control socket (providers/container/engine.h). A keeper that has gone shows at the next
 * receive. */
#pragma once

#include "base/json.h"

/* NULL once the keeper has gone. */
json_t *control_receive(uint16_t *type);
/* Takes `value`, or without one sends the error. */
void control_answer(json_t *value, const cordon_error *error);
/* For progress_listen. */
void control_tell_progress(void *unused, const char *line);
