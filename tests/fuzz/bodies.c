/* What the server reads of a request's body by itself.
 *
 *   0 | a Connect frame
 *   size of each piece | the content type and a NUL | a multipart body, which must read the same in pieces as whole */
#include "fuzz.h"

#include "apps/server/formats/connect.h"
#include "apps/server/formats/multipart.h"

#include <string.h>

static void read_frame(struct cursor input)
{
    struct connect_frame frame;
    struct connect_frame first;
    struct cursor stream = input;
    cordon_error error;
    AUTO(buffer_free) struct buffer again = { 0 };
    bool is_one = connect_next_frame(&stream, SIZE_MAX, &first, NULL) > 0 && !stream.left;
    REQUIRE(is_one == (connect_read_request(input, &frame, &error) == 0));
    if (!is_one) {
        fuzz_check_error(&error);
        return;
    }
    REQUIRE(frame.message.at == first.message.at && frame.message.left == first.message.left);
    connect_put_frame(&again, frame.is_compressed ? CONNECT_COMPRESSED : 0, frame.message);
    REQUIRE(again.size == input.left && !memcmp(again.data, input.at, input.left));
}

struct reading {
    struct multipart parser;
    struct buffer parts, current; /* those that have ended, and the one that has not */
    bool in_part;
};

static void note(struct reading *reading, int event, struct cursor data)
{
    REQUIRE(reading->in_part == (event != MULTIPART_BEGIN));
    reading->in_part = event != MULTIPART_END;
    if (event == MULTIPART_BEGIN) {
        buffer_put_string(&reading->current, reading->parser.field);
        buffer_put_string(&reading->current, reading->parser.filename);
    } else if (event == MULTIPART_DATA) {
        REQUIRE(data.left > 0);
        buffer_add(&reading->current, data.at, data.left);
    } else {
        buffer_put_u32(&reading->parts, (uint32_t)reading->current.size);
        buffer_add(&reading->parts, reading->current.data, reading->current.size);
        buffer_free(&reading->current);
    }
}

/* Returns whether the body was whole, or a negative code. */
static int read_parts(const char *type, struct cursor body, size_t piece, struct buffer *parts)
{
    struct reading reading = { 0 };
    int event = multipart_start(&reading.parser, type, NULL);
    for (size_t used = 0, arrived = 0; event >= 0 && arrived < body.left;) {
        arrived = piece < body.left - arrived ? arrived + piece : body.left;
        AUTO_FREE void *bytes = fuzz_exact_copy(body.at + used, arrived - used);
        struct cursor input = cursor_over(bytes, arrived - used);
        for (struct cursor data = { 0 }; (event = multipart_next(&reading.parser, &input, &data, NULL)) > 0;)
            note(&reading, event, data);
        REQUIRE(!input.failed && (event < 0 || input.left < MULTIPART_MAX_HEADER_BYTES));
        used = arrived - input.left;
    }
    buffer_free(&reading.current);
    *parts = reading.parts;
    REQUIRE(!(reading.in_part && multipart_is_whole(&reading.parser)));
    return event < 0 ? event : multipart_is_whole(&reading.parser);
}

void fuzz_bodies(struct cursor input)
{
    size_t piece = cursor_u8(&input);
    if (piece == 0) {
        read_frame(input);
        return;
    }
    const char *type = cursor_string(&input);
    AUTO(buffer_free) struct buffer at_once = { 0 };
    AUTO(buffer_free) struct buffer in_pieces = { 0 };
    REQUIRE(read_parts(type, input, input.left, &at_once) == read_parts(type, input, piece, &in_pieces));
    REQUIRE(fuzz_same(&at_once, &in_pieces));
}
