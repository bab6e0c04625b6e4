#include "apps/server/sandboxes/transfer.h"

#include "apps/server/core/reply.h"
#include "apps/server/formats/gzip.h"
#include "apps/server/formats/multipart.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/sandboxes/envd_metadata.h"
#include "apps/server/storage/attachments.h"
#include "apps/server/storage/storage_quota.h"

#include <ctype.h>
#include <strings.h>

enum { UPLOAD_MAX_FILES = 10000 };

struct upload {
    json_t *written;
    struct strings attributes;  /* for each file */
    const struct tenant *payer; /* while the file is in a volume, and so counts towards that tenant's storage */
    uint64_t reserved_bytes;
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

static int produce_compressed(struct request *request)
{
    AUTO_FREE char *piece = malloc(CORDON_FILE_PIECE_BYTES);
    struct answer_stream *stream = &request->stream;
    int size = piece ? cordon_file_read(request->file, piece, CORDON_FILE_PIECE_BYTES, &request->error)
                     : fail_memory(&request->error);
    if (size < 0 || gzip_write(stream->compressor, cursor_over(piece, (size_t)size), &stream->out, &request->error) < 0)
        return request_failed(request);
    return size == 0;
}

/* Nearly every client offers gzip among others, and on a fast link that would only slow it down. E2B's offer it alone
 * when their user asks for it. */
static bool asks_for_gzip(const struct request *request)
{
    const char *accepted = request_header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    return request->dialect == DIALECT_ENVD && accepted && strcasecmp(accepted, "gzip") == 0;
}

/* So that a browser saves it under its own name. */
static void name_download(struct request *request)
{
    AUTO_JSON json_t *info = json_loads(cordon_file_info(request->file), 0, NULL);
    AUTO(buffer_free) struct buffer header = { 0 };
    buffer_add_text(&header, "attachment; filename*=UTF-8''");
    for (const unsigned char *byte = (const void *)json_member_text(info, "name"); byte && *byte; byte++)
        buffer_add_format(&header, isalnum(*byte) || *byte == '.' ? "%c" : "%%%02X", *byte);
    if (!header.failed)
        mhd.add_response_header(request->response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, header.data);
}

int transfer_download(struct request *request, const char *path)
{
    bool compresses = asks_for_gzip(request);
    if (!(request->file = cordon_sandbox_read(request->sandbox, path, &request->error)))
        return request_failed(request);
    if (compresses && !(request->stream.compressor = gzip_new_writer()))
        return fail_memory(&request->error);
    request->stream.is_raw = true;
    if (reply_stream(request, cordon_file_fd(request->file), compresses ? produce_compressed : produce_bytes) < 0)
        return request_failed(request);
    if (compresses && !mhd.add_response_header(request->response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip"))
        return fail_memory(&request->error);
    name_download(request);
    return 0;
}

static int upload_new(struct request *request)
{
    request->upload = calloc(1, sizeof(*request->upload));
    if (!request->upload || !(request->upload->written = json_array()))
        return fail_memory(&request->error);
    return request->dialect == DIALECT_ENVD ? envd_metadata_read(request, &request->upload->attributes) : 0;
}

static void release_storage(struct upload *upload, bool is_stored)
{
    if (upload->payer)
        storage_quota_release(upload->payer, upload->reserved_bytes, is_stored);
    upload->payer = NULL;
    upload->reserved_bytes = 0;
}

void transfer_free(struct upload *upload)
{
    if (!upload)
        return;
    release_storage(upload, false);
    json_decref(upload->written);
    strings_free(&upload->attributes);
    buffer_free(&upload->unread);
    free(upload);
}

static int begin_file(struct request *request, const char *path, unsigned mode)
{
    unsigned flags = CORDON_FILE_PARENTS | (request->dialect == DIALECT_ENVD ? CORDON_FILE_NOTIFY : 0);
    if (!(request->file = cordon_sandbox_write(request->sandbox, path, mode, flags, &request->error)))
        return request_failed(request);
    if (attachments_path_is_in_volume(json_object_get(request->record, "metadata"), E2B_HOME, path))
        request->upload->payer = &request->tenant;
    return envd_metadata_apply(request->file, &request->upload->attributes, &request->error);
}

static int write_piece(struct request *request, const void *bytes, size_t size)
{
    struct upload *upload = request->upload;
    if (upload->payer && storage_quota_reserve(request, size) < 0)
        return request_failed(request);
    upload->reserved_bytes += upload->payer ? size : 0;
    return cordon_file_write(request->file, bytes, size, &request->error);
}

static int end_file(struct request *request)
{
    int status = cordon_file_finish(request->file, &request->error);
    release_storage(request->upload, status == 0);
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
    const char *path = e2b_path(request, upload->path ? upload->path : upload->parser.filename, expanded);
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
                 : event == MULTIPART_DATA ? write_piece(request, data.at, data.left)
                                           : end_file(request);
    }
    return request_failed(request);
}

int transfer_feed(struct request *request, const char *bytes, size_t size)
{
    struct buffer *unread = &request->upload->unread;
    if (!request->upload->has_parts)
        return write_piece(request, bytes, size);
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
