/* One client's connection: its sandbox, and the answers that go to it on stdout. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "os/loop.h"

/* Of a tool's answer, since all of it goes into a model's context. */
enum { SESSION_MAX_REPLY_BYTES = 64 << 10 };

struct mcp_session {
    cordon_sandbox *sandbox;
    bool staged;
    char *policy_words; /* the policy in a few sentences, for the model */
    const char *shell;
    struct loop loop;
    struct running *commands;

    struct watch input;
    struct timer renewal;
    struct buffer line;
    bool skipping; /* the rest of a line that was too long */
    bool ended;
};

/* Answers a request. Takes `result`. */
void session_respond(struct mcp_session *session, json_t *id, json_t *result);
void session_respond_error(struct mcp_session *session, json_t *id, int code, const char *message);

/* Answers a tool call, whose failure is a result too. Takes the text. */
void session_answer(struct mcp_session *session, json_t *id, struct buffer *text, bool failed);
void session_answer_error(struct mcp_session *session, json_t *id, const cordon_error *error);
