/* A single file that is granted for writing, held by its name. Its mount stays with the old file when the host replaces
 * that, so the keeper opens the name anew for each call. Nothing here is a wall: a call that continues gets the old
 * file, which it cannot change. */
#pragma once

#include "guest/linux/broker/context.h"

bool single_file_is_granted(void);
/* Answers a request that names such a file. ANSWER_CONTINUE leaves any other to its usual handler. */
int single_file_handle(const struct request *request);
/* For each form of stat. */
int single_file_on_status(const struct notification *call);
