/* Reads one line of JSON-RPC. It does no input or output, so that it can be fuzzed. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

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
