#include "apps/server/v1/v1_output.h"

#include "apps/common/capture.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/commands.h"

#include <string.h>

static json_t *line(const char *type, const char *name, json_t *value)
{
    return json_pack("{si ss so}", "schema_version", SCHEMA_VERSION, "type", type, name, value);
}

/* Text where the piece is whole UTF-8, so that the usual case can be read as it comes. */
static int emit_output(struct request *request, enum cordon_stream stream, const void *bytes, size_t size)
{
    json_t *text = memchr(bytes, '\0', size) ? NULL : json_stringn(bytes, size);
    return reply_emit(request, line(stream == CORDON_STDERR ? "stderr" : "stdout", text ? "text" : "base64",
                                    text ? text : fields_encode_base64(bytes, size)));
}

/* Ends the stream. */
static int emit_result(struct request *request, const cordon_result *result)
{
    const char *receipt = cordon_result_receipt(result);
    json_t *last = line("result", "result", commands_result(result));
    if (receipt && json_object_set_new(last, "receipt", json_loads(receipt, 0, NULL)) < 0)
        json_decref(take_pointer(&last));
    return reply_emit(request, last) < 0 ? request_failed(request) : 1;
}

static int begin(struct request *request, int fd, producer *produce)
{
    request->stream.keepalive = json_pack("{si ss}", "schema_version", SCHEMA_VERSION, "type", "keepalive");
    return reply_stream(request, fd, produce);
}

static int produce_logs(struct request *request)
{
    enum cordon_stream stream;
    const void *bytes;
    uint64_t missed_before = cordon_logs_missed(request->logs);
    int size = cordon_logs_read(request->logs, &stream, &bytes, &request->error);
    uint64_t missed = cordon_logs_missed(request->logs) - missed_before;
    if (size < 0 || (missed && reply_emit(request, line("missed", "bytes", json_integer((json_int_t)missed))) < 0))
        return request_failed(request);
    if (size > 0)
        return emit_output(request, stream, bytes, (size_t)size);
    return cordon_logs_result(request->logs) ? emit_result(request, cordon_logs_result(request->logs)) : 1;
}

int v1_output_logs(struct request *request, const char *exec_id, unsigned flags)
{
    request->logs = cordon_logs_open(request->sandbox, exec_id, flags, &request->error);
    return request->logs ? begin(request, cordon_logs_fd(request->logs), produce_logs) : request_failed(request);
}

static int produce_attached(struct request *request)
{
    char piece[CAPTURE_PIECE_BYTES];
    enum cordon_stream stream;
    int size = capture_read(request->capture, &stream, piece, &request->error);
    if (size != 0)
        return size < 0 ? size : emit_output(request, stream, piece, (size_t)size);
    return capture_result(request->capture) ? emit_result(request, capture_result(request->capture)) : 0;
}

int v1_output_attach(struct request *request, cordon_command *command)
{
    request->capture = capture_start(request->sandbox, command, &request->error);
    return request->capture ? begin(request, capture_fd(request->capture), produce_attached) : request_failed(request);
}
