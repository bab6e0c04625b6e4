/* Finds the changes in a stage that is a whole copy, by comparing it with its manifest. */
#pragma once

#include "workspace/stage/handle.h"

/* Adds to `found`, unsorted. `idle`: nothing will write to the stage again. */
int copy_scan(const struct stage *stage, bool idle, struct changes *found, cordon_error *error);
