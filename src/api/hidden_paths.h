/* Narrows the hidden paths that a failed command may have looked for to those that the host has, for foreground.c.
 *
 * That tells which of the host's files exist, which no sandbox may learn. So it is done here, in the process of the
 * user's own command, and goes only to that command's stderr, result and receipt: never to the keeper, the events or
 * another caller. Where one of the three is a file that a sandbox could read, it is not done at all. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

/* `reports` are the paths of the result and the receipt, and may be NULL, as may `policy`. */
void hidden_paths_check(json_t *result, const cordon_policy *policy, const char *const reports[2]);
