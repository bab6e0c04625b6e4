#include "apps/mcp/rpc.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static int refuse(cordon_error *error, int code, const char *why)
{
    error_set(error, CORDON_ERROR_INVALID, "%s", why);
    return code;
}

int rpc_parse(struct cursor line, struct rpc *request, cordon_error *error)
{
    json_error_t fault;
    *request = (struct rpc){ 0 };
    if (line.left >= 3 && memcmp(line.at, "\xef\xbb\xbf", 3) == 0)
        cursor_bytes(&line, 3);
    while (line.left && isspace(line.at[0]))
        cursor_u8(&line);
    if (!line.left)
        return 0;
    request->message = json_loadb((const char *)line.at, line.left, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (!request->message)
        return refuse(error, RPC_PARSE_ERROR, fault.text);
    if (!json_is_object(request->message))
        return refuse(error, RPC_INVALID_REQUEST, "a message must be one JSON object; batches are not taken");
    json_t *id = json_object_get(request->message, "id");
    json_t *method = json_object_get(request->message, "method");
    if (!method && (json_object_get(request->message, "result") || json_object_get(request->message, "error")))
        return 0;
    if (id && !json_is_string(id) && !json_is_number(id))
        return refuse(error, RPC_INVALID_REQUEST, "an id must be a string or a number");
    request->id = id;
    request->params = json_object_get(request->message, "params");
    if (!text_equal(json_member_text(request->message, "jsonrpc"), "2.0") || !json_is_string(method))
        return refuse(error, RPC_INVALID_REQUEST, "a request needs \"jsonrpc\": \"2.0\" and a method");
    if (request->params && !json_is_object(request->params) && !json_is_null(request->params))
        return refuse(error, RPC_INVALID_PARAMS, "params must be an object");
    request->method = json_string_value(method);
    return 0;
}

void rpc_free(struct rpc *request)
{
    json_decref(request->message);
}
