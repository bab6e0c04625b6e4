/* What git's index files listed when a step ended, in the step's file "indexes". Any `git status` on the host replaces
 * an index, and the step's own is then gone. */
#pragma once

#include "workspace/step/step.h"

void indexes_note(struct step *step);
/* False if there is no note of that path. */
bool indexes_find(const struct step *step, uint8_t root, const char *path, uint8_t digest[SHA256_BYTES]);
