/* A sandbox's writes are not flushed as it goes, and a power cut can leave files empty or missing that it never
 * touched. So its list of changes is written only after the files have reached the disk, and by the process that saw
 * them written. A list that anyone else has to make is "unsealed", and says so on each change. */
#pragma once

#include "workspace/stage/handle.h"

/* Stores the changes that were just found in an idle stage. */
void seal_changes(const struct stage *stage, struct changes *changes);
