#include "apps/server/formats/connect.h"
#include "apps/server/formats/multipart.h"
#include "base/scope.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TYPE "multipart/form-data; charset=\"a;boundary=no\"; Boundary=\"edge\""
#define PART "--edge\r\nContent-Disposition: form-data; "

/* Feeds `body` in pieces, and spells out what was found: [FIELD:FILENAME]DATA; for each part, and "." if it is whole.
 */
static char *transcribe(const char *body, size_t piece_bytes)
{
    AUTO(buffer_free) struct buffer unread = { 0 };
    struct buffer found = { 0 };
    struct multipart parser;
    int event = multipart_start(&parser, TYPE, NULL);
    for (struct cursor rest = cursor_over(body, strlen(body)); event == MULTIPART_MORE && rest.left;) {
        size_t size = piece_bytes < rest.left ? piece_bytes : rest.left;
        buffer_add(&unread, cursor_bytes(&rest, size), size);
        struct cursor input = cursor_over(unread.data, unread.size);
        struct cursor data;
        while ((event = multipart_next(&parser, &input, &data, NULL)) > MULTIPART_MORE) {
            if (event == MULTIPART_BEGIN)
                buffer_add_format(&found, "[%s:%s]", parser.field, parser.filename);
            else if (event == MULTIPART_DATA)
                buffer_add(&found, data.at, data.left);
            else
                buffer_add_text(&found, ";");
        }
        assert_true(event < 0 || input.left < MULTIPART_MAX_HEADER_BYTES);
        buffer_drop_front(&unread, unread.size - input.left);
    }
    buffer_add_text(&found, event < 0 ? "!" : multipart_is_whole(&parser) ? "." : "?");
    return buffer_take(&found);
}

static void parts_are_the_same_however_the_body_is_cut(void **state)
{
    static const char *const cases[][2] = {
        { PART "name=\"file\"; filename=\"a/b\"\r\n\r\none\r\n--edge--\r\n", "[file:a/b]one;." },
        { "preamble\r\n" PART "name=file\r\nX: y\r\n\r\n\r\n--edge \r\n\r\n2\r\n--edge--rest", "[file:];[:]2;." },
        { PART "filename=\"x; name=%22\\\"\"; name=\"f\"\r\n\r\n\r\n--edg\r\n\r\n--edge--",
          "[f:x; name=\"\"]\r\n--edg\r\n;." },
        { "--edge--", "." },
        { PART "name=f\r\n\r\n", "[f:]?" },
        { PART "name=f\r\n\r\n\r\n--edge", "[f:];?" },
        { PART "name=\"f\r\n\r\n", "!" },
        { "--edgeless\r\n", "!" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t piece_bytes = 1; piece_bytes <= strlen(cases[i][0]); piece_bytes++) {
            AUTO_FREE char *found = transcribe(cases[i][0], piece_bytes);
            assert_string_equal(found, cases[i][1]);
        }
}

static void headers_and_boundaries_have_limits(void **state)
{
    char body[2 * MULTIPART_MAX_HEADER_BYTES] = PART;
    struct multipart parser;
    (void)state;
    memset(body + strlen(PART), 'x', sizeof(body) - sizeof(PART));
    AUTO_FREE char *found = transcribe(body, 1000);
    assert_string_equal(found, "!");
    memcpy(body, "a;boundary=", sizeof("a;boundary=") - 1);
    memset(body + strlen("a;boundary="), 'x', MULTIPART_MAX_BOUNDARY + 1);
    assert_int_equal(multipart_start(&parser, body, NULL), -CORDON_ERROR_INVALID);
    assert_int_equal(multipart_start(&parser, "multipart/form-data", NULL), -CORDON_ERROR_INVALID);
}

static void a_request_is_exactly_one_frame(void **state)
{
    AUTO(buffer_free) struct buffer frame = { 0 };
    struct connect_frame read;
    (void)state;
    connect_put_frame(&frame, 0, cursor_over("{}", 2));
    assert_memory_equal(frame.data, "\0\0\0\0\2{}", 7);
    for (size_t size = 0; size <= frame.size + 1; size++)
        assert_int_equal(connect_read_request(cursor_over(frame.data, size), &read, NULL) == 0, size == frame.size);
    assert_int_equal(read.message.left, 2);
    frame.data[0] = CONNECT_END;
    assert_int_equal(connect_read_request(cursor_over(frame.data, frame.size), &read, NULL), -CORDON_ERROR_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_the_same_however_the_body_is_cut),
        cmocka_unit_test(headers_and_boundaries_have_limits),
        cmocka_unit_test(a_request_is_exactly_one_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
