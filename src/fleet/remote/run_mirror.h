/* The record here of a one-shot run on another host, by which it is listed and reached. It is made when the host has
 * made its own, and under the host's id, so a short run has none. */
#pragma once

#include "fleet/remote/launch.h"
#include "store/sandbox_id.h"

/* Fills in `mirrored` if it succeeds. The run does not depend on that. */
void run_mirror_open(const struct remote_launch *launch, const char *id, char mirrored[SANDBOX_ID_SIZE]);
/* Once the run has ended there: fetches its last events. Failing that, the next look at the records does. */
void run_mirror_close(const char *mirrored);
