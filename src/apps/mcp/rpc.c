#include "apps/mcp/rpc.h"

#include "apps/mcp/raw_json.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

static int refuse(cordon_error *error, int code, const char *why)
{
    error_set(error, CORDON_ERROR_INVALID, "%s", why);
    return code;
}

/* JSON allows half of a surrogate pair, which a client sends when it has cut a string, and Jansson does not. */
static json_t *load(struct cursor text, size_t flags, bool *had_lone_surrogate, json_error_t *fault)
{
    AUTO(buffer_free) struct buffer copy = { 0 };
    buffer_add(&copy, text.at, text.left);
    *had_lone_surrogate = raw_json_replace_lone_surrogates(copy.data, copy.size);
    return json_loadb(copy.data ? copy.data : "", copy.size, flags | JSON_DECODE_ANY | JSON_ALLOW_NUL, fault);
}

static json_t *load_id(struct cursor text)
{
    bool had_lone_surrogate;
    json_t *value = load(text, 0, &had_lone_surrogate, NULL);
    return value ? value : load(text, JSON_DECODE_INT_AS_REAL, &had_lone_surrogate, NULL);
}

/* NULL unless it is a string or a number. */
static char *copy_id(struct cursor text)
{
    AUTO_JSON json_t *value = text.left && !memchr(text.at, '\0', text.left) ? load_id(text) : NULL;
    return json_is_string(value) || json_is_number(value) ? strndup((const char *)text.at, text.left) : NULL;
}

char *rpc_find_id(struct cursor text)
{
    return copy_id(raw_json_member(text, "id"));
}

bool rpc_is_id(const char *id, const json_t *value)
{
    AUTO_JSON json_t *own = load_id(cursor_over(id, strlen(id)));
    if (json_is_number(own) && json_is_number(value) && json_typeof(own) != json_typeof(value))
        return json_number_value(own) == json_number_value(value);
    return json_equal(own, value);
}

int rpc_parse(struct cursor text, struct rpc *rpc, cordon_error *error)
{
    json_error_t fault;
    *rpc = (struct rpc){ .id = rpc_find_id(text) };
    rpc->message = load(text, 0, &rpc->had_lone_surrogate, &fault);
    if (!rpc->message)
        return refuse(error, RPC_PARSE_ERROR, fault.text);
    if (!json_is_object(rpc->message))
        return refuse(error, RPC_INVALID_REQUEST,
                      "a message must be one JSON object; only the revision 2025-03-26 has batches");
    json_t *id = json_object_get(rpc->message, "id");
    json_t *method = json_object_get(rpc->message, "method");
    if (!method && (json_object_get(rpc->message, "result") || json_object_get(rpc->message, "error")))
        return 0;
    if (id && !json_is_string(id) && !json_is_number(id))
        return refuse(error, RPC_INVALID_REQUEST, "an id must be a string or a number");
    if (id && !rpc->id) /* its key was spelt with escapes */
        rpc->id = json_dumps(id, JSON_ENCODE_ANY);
    rpc->params = json_object_get(rpc->message, "params");
    if (!text_equal(json_member_text(rpc->message, "jsonrpc"), "2.0") || !json_is_string(method))
        return refuse(error, RPC_INVALID_REQUEST, "a request needs \"jsonrpc\": \"2.0\" and a method");
    if (rpc->params && !json_is_object(rpc->params) && !json_is_null(rpc->params))
        return refuse(error, RPC_INVALID_PARAMS, "params must be an object");
    if (json_object_get(json_object_get(rpc->params, "_meta"), "progressToken"))
        rpc->progress_token =
            copy_id(raw_json_member(raw_json_member(raw_json_member(text, "params"), "_meta"), "progressToken"));
    rpc->method = json_string_value(method);
    return 0;
}

void rpc_free(struct rpc *rpc)
{
    free(rpc->id);
    free(rpc->progress_token);
    json_decref(rpc->message);
}
