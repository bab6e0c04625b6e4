#include "apps/server/formats/gzip.h"

#include "base/scope.h"

#define ZLIB_CONST
#include <zlib.h>

enum { PIECE_BYTES = 64 << 10, GZIP_WINDOW_BITS = MAX_WBITS + 16, USUAL_MEMORY_LEVEL = 8 };

struct gzip {
    z_stream stream;
    bool writes, is_whole;
    uint8_t piece[PIECE_BYTES];
};

static struct gzip *gzip_new(bool writes)
{
    AUTO_FREE struct gzip *gzip = calloc(1, sizeof(*gzip));
    if (!gzip)
        return NULL;
    gzip->writes = writes;
    int status = writes ? deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, USUAL_MEMORY_LEVEL,
                                       Z_DEFAULT_STRATEGY)
                        : inflateInit2(&gzip->stream, GZIP_WINDOW_BITS);
    return status == Z_OK ? take_pointer(&gzip) : NULL;
}

struct gzip *gzip_new_reader(void)
{
    return gzip_new(false);
}

struct gzip *gzip_new_writer(void)
{
    return gzip_new(true);
}

void gzip_free(struct gzip *gzip)
{
    if (gzip)
        (gzip->writes ? deflateEnd : inflateEnd)(&gzip->stream);
    free(gzip);
}

/* One call of zlib's, from the input into the piece. */
static int step(struct gzip *gzip, struct cursor *input, int flush, struct cursor *piece)
{
    z_stream *stream = &gzip->stream;
    uInt offered = stream->avail_in = input->left < PIECE_BYTES ? (uInt)input->left : PIECE_BYTES;
    stream->next_in = input->at;
    stream->next_out = gzip->piece;
    stream->avail_out = PIECE_BYTES;
    int status = (gzip->writes ? deflate : inflate)(stream, flush);
    if (offered)
        cursor_bytes(input, offered - stream->avail_in);
    *piece = cursor_over(gzip->piece, PIECE_BYTES - stream->avail_out);
    return status;
}

int gzip_read(struct gzip *reader, struct cursor *input, struct cursor *piece, cordon_error *error)
{
    do {
        if (reader->is_whole && !input->left)
            return 0;
        /* A file may be several, one after another. */
        if (reader->is_whole)
            inflateReset(&reader->stream);
        int status = step(reader, input, Z_NO_FLUSH, piece);
        reader->is_whole = status == Z_STREAM_END;
        if (status == Z_MEM_ERROR)
            return fail_memory(error);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return fail(error, CORDON_ERROR_INVALID, "the body is not valid gzip: %s",
                        reader->stream.msg ? reader->stream.msg : "it is damaged");
    } while (!piece->left && input->left);
    return (int)piece->left;
}

int gzip_check_whole(const struct gzip *reader, cordon_error *error)
{
    return reader->is_whole ? 0 : fail(error, CORDON_ERROR_INVALID, "the body is not valid gzip: it is cut short");
}

static void gzip_release(struct gzip **gzip)
{
    gzip_free(*gzip);
}

int gzip_read_all(struct cursor input, size_t max_bytes, struct buffer *out, cordon_error *error)
{
    AUTO(gzip_release) struct gzip *reader = gzip_new_reader();
    struct cursor piece;
    int size = reader ? 0 : fail_memory(error);
    while (reader && (size = gzip_read(reader, &input, &piece, error)) > 0) {
        if (out->size + piece.left > max_bytes)
            return fail(error, CORDON_ERROR_LIMIT, "a compressed message is over the limit of %zu bytes", max_bytes);
        buffer_add(out, piece.at, piece.left);
    }
    if (size < 0)
        return size;
    return out->failed ? fail_memory(error) : gzip_check_whole(reader, error);
}

int gzip_write(struct gzip *writer, struct cursor input, struct buffer *out, cordon_error *error)
{
    int flush = input.left ? Z_NO_FLUSH : Z_FINISH;
    struct cursor piece;
    do {
        step(writer, &input, flush, &piece);
        buffer_add(out, piece.at, piece.left);
    } while (input.left || piece.left == PIECE_BYTES);
    return out->failed ? fail_memory(error) : 0;
}
