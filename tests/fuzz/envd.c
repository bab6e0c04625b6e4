/* What E2B's clients may send besides JSON:
 *
 *   0 | a size for each piece | gzip, which must read the same in pieces as whole
 *   1 and up, for a call | its request in binary Protobuf, which must come out as JSON that can be sent on */
#include "fuzz.h"

#include "apps/server/formats/gzip.h"
#include "apps/server/formats/protobuf.h"

enum { MAX_BYTES = 1 << 20 };

static bool read_in_pieces(struct cursor input, size_t size, struct buffer *out)
{
    struct gzip *reader = gzip_new_reader();
    int status = 0;
    while (status == 0 && input.left) {
        struct cursor part = cursor_slice(&input, size < input.left ? size : input.left);
        for (struct cursor piece; out->size <= MAX_BYTES && (status = gzip_read(reader, &part, &piece, NULL)) > 0;)
            buffer_add(out, piece.at, piece.left);
    }
    bool is_whole = status == 0 && gzip_check_whole(reader, NULL) == 0;
    gzip_free(reader);
    return is_whole;
}

static void read_gzip(struct cursor input)
{
    AUTO(buffer_free) struct buffer at_once = { 0 };
    AUTO(buffer_free) struct buffer in_pieces = { 0 };
    size_t size = cursor_u8(&input) + 1U;
    bool is_whole = gzip_read_all(input, MAX_BYTES, &at_once, NULL) == 0;
    REQUIRE(at_once.size <= MAX_BYTES && is_whole == read_in_pieces(input, size, &in_pieces));
    REQUIRE(!is_whole || fuzz_same(&at_once, &in_pieces));
}

void fuzz_envd(struct cursor input)
{
    static const char *const methods[] = { "Start", "StreamInput", "SendSignal", "Update", "ListDir", "WatchDir" };
    uint8_t choice = cursor_u8(&input);
    if (choice == 0) {
        read_gzip(input);
        return;
    }
    AUTO_JSON json_t *request = NULL;
    cordon_error error;
    if (protobuf_read_request(methods[(choice - 1) % COUNT_OF(methods)], input, &request, &error) < 0) {
        fuzz_check_error(&error);
        return;
    }
    AUTO_FREE char *text = json_dumps(request, 0);
    AUTO_JSON json_t *again = json_loads(text, 0, NULL);
    REQUIRE(json_is_object(request) && json_equal(request, again));
}
