/* The SHA-256 of a stage's changes, as `cordon diff --json` and a receipt give it. */
#pragma once

#include "workspace/stage/handle.h"

enum { STAGE_DIGEST_SIZE = 64 + 1 };

int changes_digest(const struct stage *stage, const struct changes *changes, char out[STAGE_DIGEST_SIZE],
                   cordon_error *error);
/* Of the changes so far. `idle`: nothing will write to the stage again. */
int stage_digest(struct stage *stage, bool idle, char out[STAGE_DIGEST_SIZE], cordon_error *error);
