/* Reads one message of JSON-RPC. It does no input or output, so that it can be fuzzed. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_UNSUPPORTED_VERSION = -32022,
};

struct rpc {
    /* These two are JSON text, exactly as it came, or NULL. A notification has no id. */
    char *id;
    char *progress_token;

    json_t *message;    /* owns the next two */
    const char *method; /* NULL for a response */
    json_t *params;
    bool had_lone_surrogate; /* which is now U+FFFD */
};

/* Returns 0 or an RPC_ code. Either way the id is set if one could be found. */
int rpc_parse(struct cursor text, struct rpc *rpc, cordon_error *error);
void rpc_free(struct rpc *rpc);

/* The id alone, of a message that may be malformed or cut short. Allocates; NULL if it has none. */
char *rpc_find_id(struct cursor text);
/* Whether `value` stands for that id. */
bool rpc_is_id(const char *id, const json_t *value);
