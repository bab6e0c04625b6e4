/* What a long-lived sandbox's keeper is asked, besides to run commands and to pass files on.
 *
 * A connection carries one request at a time. The keeper answers with any number of SANDBOX_NOTICE, and then
 * SANDBOX_DONE or SANDBOX_FAILED. A request that it does not know fails, and leaves the connection as it was. */
#pragma once

#include "protocol/guest.h"

#include <errno.h>

enum {
    SANDBOX_PIECE_BYTES = 64 * 1024,
    SANDBOX_OWNER_MAX_BYTES = 128,
    SANDBOX_METADATA_MAX_BYTES = 16 * 1024,
};

/* With CORDON_ERROR_CONFLICT, it tells a paused sandbox from other conflicts. */
enum { SANDBOX_PAUSED_ERRNO = ENOLINK };

enum sandbox_message_type {
    SANDBOX_DONE = RANGE_SANDBOX + 1, /* a string */
    SANDBOX_FAILED,                   /* an error */
    SANDBOX_NOTICE,                   /* a string for the user's eyes; an empty one is only a sign of life */
    SANDBOX_OUTPUT,                   /* u8 stream, u64 bytes that were skipped before these, the bytes */
    SANDBOX_PROGRESS,                 /* u64 done, u64 total, of a copy of the workspace */

    /* What SANDBOX_DONE holds follows the arrow. */
    SANDBOX_CREATE =
        RANGE_SANDBOX + 0x20, /* u32 version, string owner and metadata, the policy, an id or "" -> the id */
    SANDBOX_INSPECT,          /* -> the fields that only the keeper knows, as JSON */
    SANDBOX_EXTEND,           /* string actor, u64 TTL in ms */
    SANDBOX_DESTROY,          /* string actor; the keeper then ends */
    SANDBOX_PS,               /* u32 enum cordon_ps_flag -> JSON */
    SANDBOX_TETHER,           /* the sandbox is to end when this connection does */
    SANDBOX_ALLOW,            /* string actor, string host */
    SANDBOX_REVOKE,           /* the same */
    SANDBOX_PAUSE,            /* string actor */
    SANDBOX_RESUME,           /* string actor */
    SANDBOX_SNAPSHOT, /* string actor, string name, u8 whether it ends with the connection -> the report, as JSON */
    SANDBOX_CONNECT = RANGE_SANDBOX + 0x38, /* u32 port, and a socket to join to it. That outlives this connection,
                                               which the keeper ends when it does. */
    SANDBOX_CHECK_RUNNING = RANGE_SANDBOX + 0x30, /* fails as an exec would */
    SANDBOX_RESTART,                              /* kills every exec */
    SANDBOX_FILTER,                               /* string actor, struct network_filter */
    SANDBOX_SAMPLES,                              /* -> JSON */
    SANDBOX_ENVIRONMENT = RANGE_SANDBOX + 0x3c,   /* -> the keeper's variables, as JSON */
    SANDBOX_PING = RANGE_SANDBOX + 0x3f,          /* asks only for an answer */

    /* Each starts with the exec's id, as a string. */
    SANDBOX_KILL = RANGE_SANDBOX + 0x40,
    SANDBOX_SIGNAL, /* u32 signal */
    SANDBOX_RESIZE, /* u16 rows, u16 columns */
    SANDBOX_INPUT,  /* at most SANDBOX_PIECE_BYTES */
    SANDBOX_CLOSE_INPUT,
    SANDBOX_LOGS, /* u32 enum cordon_logs_flag; DONE, OUTPUT..., DONE -> the result as JSON, if there is one */
};
