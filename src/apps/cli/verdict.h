/* The line that `cordon doctor` begins with: whether `cordon run` works here, and if not, why and what does.
 *
 * It comes from cordon_explain, which chooses a provider as a run does. So it holds under the deployment config too. */
#pragma once

#include "base/buffer.h"

void verdict_write(struct buffer *line);
