/* The Model Context Protocol over stdio: JSON-RPC, one message on each line, with one sandbox for the connection.
 *
 * No tool takes a policy option, so the model has no way to widen what the user gave on the command line. Commands run
 * side by side from one loop, which also answers pings and cancellations meanwhile. */
#pragma once

#include "base/error.h"

/* Makes a sandbox under the policy, serves it until the client goes, and destroys it. */
int mcp_serve(cordon_policy *policy, cordon_error *error);
