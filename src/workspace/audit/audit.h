/* The audit: where a sandbox has no broker, it finds afterwards what mounts could not stop.
 *
 *   before the commands   note the plan's paths, and copy the guarded files in the known places; record.h stores that
 *   after them            set aside what was planted, put back what was there, and name both
 *
 * It runs on the host with the user's rights, in the keeper or, if that was killed, as the job cordon-audit. It cannot
 * tell the host's changes from a command's, except beneath a mount, and until it has run a planted file is in force. */
#pragma once

#include "workspace/audit/state.h"

/* Takes the files as they are now for the user's own. */
void audit_begin(struct audit *audit);
/* May be repeated. Returns whether every folder of the roots was looked into. */
bool audit_run(struct audit *audit, const struct audit_listener *listener);
