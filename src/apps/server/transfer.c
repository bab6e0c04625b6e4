#include "apps/server/transfer.h"

#include "apps/server/e2b.h"
#include "apps/server/multipart.h"
#include "apps/server/reply.h"

enum { UPLOAD_MAX_FILES = 10000 };

struct upload {
    json_t *written;
    /* The rest is for multipart bodies. */
    bool has_parts;
    const char *path;
    struct multipart parser;
    struct buffer unread;
};

static int produce_bytes(struct request *request)
{
    struct buffer *out = &request->stream.out;
    char *room = buffer_reserve(out, CORDON_FILE_PIECE_BYTES);
    int size = room ? cordon_file_read(request->file, room, CORDON_FILE_PIECE_BYTES, &request->error)
                    : fail_memory(&request->error);
    if (size <= 0)
        return size < 0 ? size : 1;
    buffer_commit(out, (size_t)size);
    return 0;
}

int transfer_download(struct request *request, const char *path)
{
    if (!(request->file = cordon_sandbox_read(request->sandbox, path, &request->error)))
        return request_failed(request);
    request->stream.is_raw = true;
    return reply_stream(request, cordon_file_fd(request->file), produce_bytes);
}

static int upload_new(struct request *request)
{
    request->upload = calloc(1, sizeof(*request->upload));
    return request->upload && (request->upload->written = json_array()) ? 0 : fail_memory(&request->error);
}

void transfer_free(struct upload *upload)
{
    if (!upload)
        return;
    json_decref(upload->written);
    buffer_free(&upload->unread);
    free(upload);
}

static int begin_file(struct request *request, const char *path, unsigned mode)
{
    request->file = cordon_sandbox_write(request->sandbox, path, mode, CORDON_FILE_PARENTS, &request->error);
    return request->file ? 0 : request_failed(request);
}

static int end_file(struct request *request)
{
    int status = cordon_file_finish(request->file, &request->error);
    if (status == 0 &&
        json_array_append_new(request->upload->written, json_loads(cordon_file_info(request->file), 0, NULL)) < 0)
        status = fail_memory(&request->error);
    cordon_file_free(take_pointer(&request->file));
    return status;
}

int transfer_begin_file(struct request *request, const char *path, unsigned mode)
{
    int status = upload_new(request);
    return status < 0 ? status : begin_file(request, path, mode);
}

int transfer_begin_parts(struct request *request, const char *path)
{
    int status = upload_new(request);
    if (status < 0)
        return status;
    request->upload->has_parts = true;
    request->upload->path = path;
    return multipart_start(&request->upload->parser, request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE),
                           &request->error);
}

static int begin_part(struct request *request)
{
    const struct upload *upload = request->upload;
    size_t count = json_array_size(upload->written);
    char expanded[PATH_MAX];
    if (!text_equal(upload->parser.field, "file"))
        return fail(&request->error, CORDON_ERROR_INVALID, "each part must be named 'file'");
    if (upload->path && count > 0)
        return fail(&request->error, CORDON_ERROR_INVALID, "with 'path' there can be only one file");
    if (!upload->path && !upload->parser.filename[0])
        return fail(&request->error, CORDON_ERROR_INVALID, "a part has no filename, and there is no 'path'");
    if (count == UPLOAD_MAX_FILES)
        return fail(&request->error, CORDON_ERROR_LIMIT, "an upload has at most %d files", UPLOAD_MAX_FILES);
    const char *path = e2b_path(upload->path ? upload->path : upload->parser.filename, expanded, &request->error);
    return path ? begin_file(request, path, 0) : request_failed(request);
}

static int feed_parts(struct request *request, struct cursor *input)
{
    for (int status = 0; status >= 0;) {
        struct cursor data;
        int event = multipart_next(&request->upload->parser, input, &data, &request->error);
        if (event <= MULTIPART_MORE)
            return event;
        status = event == MULTIPART_BEGIN  ? begin_part(request)
                 : event == MULTIPART_DATA ? cordon_file_write(request->file, data.at, data.left, &request->error)
                                           : end_file(request);
    }
    return request_failed(request);
}

int transfer_feed(struct request *request, const char *bytes, size_t size)
{
    struct buffer *unread = &request->upload->unread;
    if (!request->upload->has_parts)
        return cordon_file_write(request->file, bytes, size, &request->error);
    buffer_add(unread, bytes, size);
    if (unread->failed)
        return fail_memory(&request->error);
    struct cursor input = cursor_over(unread->data, unread->size);
    int status = feed_parts(request, &input);
    buffer_drop_front(unread, unread->size - input.left);
    return status;
}

json_t *transfer_finish(struct request *request)
{
    const struct upload *upload = request->upload;
    if (upload->has_parts && !multipart_is_whole(&upload->parser)) {
        error_set(&request->error, CORDON_ERROR_INVALID, "the multipart body ends before its closing boundary");
        return NULL;
    }
    return upload->has_parts || end_file(request) == 0 ? json_incref(upload->written) : NULL;
}
