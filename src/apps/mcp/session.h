/* One client's connection: its sandbox, and all that is under way in it. */
#pragma once

#include "apps/mcp/revision.h"
#include "base/buffer.h"
#include "os/loop.h"

/* Of a tool's answer, since all of it goes into a model's context. */
enum { SESSION_MAX_REPLY_BYTES = 64 << 10 };

struct mcp_session {
    cordon_sandbox *sandbox;
    bool staged;
    const json_t *policy;
    const char *policy_words; /* the policy in a few sentences, for the model */
    const char *shell_program;

    const struct revision *negotiated; /* by `initialize`, or NULL */
    bool omits_unknown_id;             /* as the last revision that the client named does */

    struct loop loop;
    struct request *requests; /* those that have no answer yet */
    struct running *commands; /* newest first */
    uint64_t last_command_id;
    struct shell *shells;
    struct buffer notes; /* for the model, with the next answer of any tool */
    bool ended;
};
