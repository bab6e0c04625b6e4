#include "apps/server/core/connect_call.h"

#include "apps/server/formats/connect.h"
#include "apps/server/formats/fields.h"
#include "apps/server/formats/gzip.h"
#include "apps/server/formats/protobuf.h"
#include "base/path.h"

#include <strings.h>

bool connect_call_is_binary(const struct request *request)
{
    if (request->dialect == DIALECT_CONNECT_STREAM)
        return request_has_type(request, "application/connect+proto");
    return request->dialect == DIALECT_CONNECT && request_has_type(request, "application/proto");
}

int connect_call_read_message(struct request *request, struct cursor message, bool is_compressed)
{
    AUTO(buffer_free) struct buffer plain = { 0 };
    cordon_error *error = &request->error;
    json_decref(take_pointer(&request->body));
    if (is_compressed) {
        const char *encoding = request_header(request, "Connect-Content-Encoding");
        if (!encoding || strcasecmp(encoding, "gzip") != 0)
            return fail(error, CORDON_ERROR_INVALID, "a compressed frame needs 'Connect-Content-Encoding: gzip'");
        if (gzip_read_all(message, BODY_MAX_BYTES, &plain, error) < 0)
            return request_failed(request);
        if ((request->inflated_bytes += plain.size) > request->settings->max_upload_bytes && request->route->feed)
            return fail(error, CORDON_ERROR_LIMIT, "the stream is over the limit of --max-upload");
        message = cursor_over(plain.data, plain.size);
    }
    return connect_call_is_binary(request)
               ? protobuf_read_request(path_name(request->route->pattern), message, &request->body, error)
               : fields_parse(message, &request->body, error);
}

int connect_call_put_binary(struct request *request, const char *text, struct buffer *out)
{
    AUTO_JSON json_t *answer = json_loads(text, 0, NULL);
    return protobuf_put_answer(path_name(request->route->pattern), answer, out, &request->error);
}

int connect_call_feed(struct request *request, const char *bytes, size_t size, handler *handle)
{
    struct buffer *unread = &request->raw_body;
    buffer_add(unread, bytes, size);
    if (unread->failed)
        return fail_memory(&request->error);
    struct cursor input = cursor_over(unread->data, unread->size);
    struct connect_frame frame;
    int status;
    while ((status = connect_next_frame(&input, BODY_MAX_BYTES, &frame, &request->error)) > 0)
        if (connect_call_read_message(request, frame.message, frame.is_compressed) < 0 || handle(request) < 0)
            return request_failed(request);
    if (input.left < unread->size)
        buffer_drop_front(unread, unread->size - input.left);
    return status;
}
