/* What one host can be asked about itself. A query is a JSON object. This host replies to it in the calling process,
 * and any other through `cordon --answer`, with the same code:
 *
 *   {"ask": "status"}                               load, counts and inventory
 *   {"ask": "stale", "older_than_ms": N}            leftovers, and what is past that age
 *   {"ask": "reap", "apply": BOOL}                  leftovers, and what became of each
 *   {"ask": "fit", "options": {}, ISOLATION: []}    live sandboxes, and whether a policy can be enforced
 *   {"ask": "canary", "options": {NAME: VALUE}}     the checks, with the status before and after
 *   {"ask": "attempt", "action": A, "target": T}    for the canary, from inside its sandbox
 *
 * Another host is also told its "work_dir". Hosts may run an older release, so none of these words can change. */
#pragma once

#define QUERY_FLAG "--answer"
#define QUERY_KEY_ISOLATION "stance" /* [mode, tier, floor] */

enum { QUERY_MAX_BYTES = 4 << 20, QUERY_REPLY_MAX_BYTES = 8 << 20 };
