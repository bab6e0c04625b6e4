/* The Model Context Protocol over stdio: JSON-RPC, one message on each line, with one sandbox for the connection.
 *
 * No tool takes a policy option, so the model has no way to widen what the user gave on the command line. Commands run
 * side by side from one loop, which also answers pings and cancellations meanwhile. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "os/loop.h"

enum { MCP_MAX_MESSAGE_BYTES = 16 << 20, MCP_MAX_COMMANDS = 16, MCP_MAX_REPLY_BYTES = 64 << 10 };

struct session {
    cordon_sandbox *sandbox;
    const cordon_policy *policy;
    char *walls; /* the policy in a few sentences, for the model */
    const char *shell;
    struct loop loop;
    struct running *commands;

    struct watch input;
    struct timer renewal;
    struct buffer line;
    bool skipping; /* the rest of a line that was too long */
    bool ended;
};

/* Serves until the client goes. With `renew`, the sandbox's TTL is pushed back meanwhile. */
int mcp_serve(cordon_sandbox *sandbox, const cordon_policy *policy, bool renew, cordon_error *error);

/* Answers a tool call. Takes the text. */
void session_answer(struct session *session, json_t *id, struct buffer *text, bool failed);
void session_answer_error(struct session *session, json_t *id, const cordon_error *error);

/* rpc.c: pure. */

enum { RPC_PARSE_ERROR = -32700, RPC_INVALID_REQUEST = -32600, RPC_NO_METHOD = -32601, RPC_INVALID_PARAMS = -32602 };

struct rpc {
    json_t *message;    /* owns the rest */
    json_t *id;         /* NULL for a notification */
    const char *method; /* NULL for a response, or a blank line */
    json_t *params;
};

/* Returns 0 or an RPC_ code. */
int rpc_parse(struct cursor line, struct rpc *request, cordon_error *error);
void rpc_free(struct rpc *request);

/* tools.c */

json_t *tools_list(const struct session *session);
/* Fails only for a tool that does not exist: any other trouble is the call's answer. */
int tools_call(struct session *session, json_t *id, const json_t *params, cordon_error *error);

/* Each tool gets arguments that match its schema, and answers now or later; or it fails, and is answered for. */
int tool_run_command(struct session *session, json_t *id, const json_t *arguments, cordon_error *error);
int tool_read_file(struct session *session, json_t *id, const json_t *arguments, cordon_error *error);
int tool_write_file(struct session *session, json_t *id, const json_t *arguments, cordon_error *error);
int tool_list_directory(struct session *session, json_t *id, const json_t *arguments, cordon_error *error);
int tool_diff(struct session *session, json_t *id, const json_t *arguments, cordon_error *error);

/* Kills the command of that call, or with NULL all of them, without an answer. */
void commands_cancel(struct session *session, const json_t *id);

/* excerpt.c: the start and the end of a stream of any length. Zeroed is empty. */

struct excerpt {
    struct buffer head, tail;
    uint64_t total_bytes;
};

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t size);
/* Appends at most half of MCP_MAX_REPLY_BYTES, with a line that says what was left out. */
void excerpt_write(const struct excerpt *excerpt, struct buffer *out);
void excerpt_free(struct excerpt *excerpt);
