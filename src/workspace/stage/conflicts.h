/* Compares a stage's changes with the host as it is now. */
#pragma once

#include "workspace/stage/handle.h"

/* Drops the changes that the host already has, and finds the holds and conflicts of the rest. */
int changes_review(const struct stage *stage, struct changes *changes, cordon_error *error);
