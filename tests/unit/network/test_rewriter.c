#include "base/scope.h"
#include "network/secrets/http/rewriter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define VALUE "sk-live/0123456789+abcde"
#define PLACEHOLDER "cordon-00000000000000000"
#define GET "GET / HTTP/1.1\r\nHost: api.test\r\n"
#define SENT_GET GET "Accept-Encoding: identity\r\n\r\n"
#define UPGRADE GET "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
#define SWITCH "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define EMPTY "HTTP/1.1 204 Empty\r\n\r\n"

static struct secret secret = { "KEY", VALUE, PLACEHOLDER, .plain_http = false };
static const struct http_origin origin = { "api.test", 443, { &secret }, .secret_count = 1 };
static struct rewriter rewriter;

static int reopen(void **state)
{
    (void)state;
    rewriter_close(&rewriter);
    rewriter_open(&rewriter, &origin);
    return 0;
}

static void client_sends(const char *text)
{
    rewriter_from_client(&rewriter, text, strlen(text));
}

static void server_sends(const char *text)
{
    rewriter_from_server(&rewriter, text, strlen(text));
}

/* What was sent since the last call. */
static const char *taken(struct buffer *sent)
{
    static char text[1024];
    assert_true(sent->size < sizeof(text));
    text[sent->size] = '\0';
    memcpy(text, sent->size ? sent->data : "", sent->size);
    buffer_truncate(sent, 0);
    return text;
}

static void test_a_request_reads_the_same_however_it_is_cut(void **state)
{
    const char *request = "POST /a?b HTTP/1.1\r\nHost: API.test:443\r\nx-key: a" PLACEHOLDER "b\r\nEmpty:\r\n"
                          "Connection: x-key\r\nContent-Length: 24\r\n\r\n" PLACEHOLDER;
    for (size_t cut = 0; cut <= strlen(request); cut++) {
        reopen(state);
        rewriter_from_client(&rewriter, request, cut);
        client_sends(request + cut);
        assert_string_equal(taken(&rewriter.to_server),
                            "POST /a?b HTTP/1.1\r\nHost: API.test:443\r\nx-key: a" VALUE "b\r\nEmpty: \r\n"
                            "Accept-Encoding: identity\r\nContent-Length: 24\r\n\r\n" PLACEHOLDER);
    }
}

static void test_a_request_that_servers_could_read_differently_is_refused(void **state)
{
    static const char *const requests[] = {
        GET "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        GET "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        GET "Transfer-Encoding: gzip, chunked\r\n\r\n",
        GET "Transfer-Encoding : chunked\r\n\r\n",
        GET "Host: other.test\r\n\r\n",
        "GET / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: api.test:444\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: api.test@other.test\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "TRACE / HTTP/1.1\r\nHost: api.test\r\n\r\n",
        "CONNECT other.test:443 HTTP/1.1\r\nHost: api.test\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        reopen(state);
        client_sends(requests[i]);
        assert_string_equal(taken(&rewriter.to_server), "");
        assert_memory_equal(taken(&rewriter.to_client), "HTTP/1.1 400 ", 13);
        assert_true(rewriter.is_done);
    }
}

static void test_headers_have_a_limit(void **state)
{
    (void)state;
    client_sends(GET);
    for (size_t i = 0; i < HTTP_MAX_HEAD_BYTES && !rewriter.is_done; i++)
        client_sends("a:\r\n");
    assert_non_null(strstr(rewriter.fault, "over 128 KiB"));
}

static void test_a_request_waits_for_the_answer_before_it(void **state)
{
    (void)state;
    client_sends(GET "\r\n" GET "\r\n");
    assert_string_equal(taken(&rewriter.to_server), SENT_GET);
    server_sends("HTTP/1.1 100 Continue\r\n\r\n");
    assert_string_equal(taken(&rewriter.to_server), "");
    server_sends(EMPTY);
    assert_string_equal(taken(&rewriter.to_server), SENT_GET);
}

static void test_a_request_behind_an_upgrade_gets_no_secret(void **state)
{
    (void)state;
    client_sends(UPGRADE GET "Key: " PLACEHOLDER "\r\n\r\n");
    assert_null(strstr(taken(&rewriter.to_server), "deflate"));
    server_sends(SWITCH);
    assert_string_equal(taken(&rewriter.to_server), GET "Key: " PLACEHOLDER "\r\n\r\n");
}

static void test_a_switch_that_was_not_asked_for_is_refused(void **state)
{
    (void)state;
    client_sends(GET "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n");
    assert_string_equal(taken(&rewriter.to_server), SENT_GET);
    server_sends(SWITCH VALUE);
    assert_memory_equal(taken(&rewriter.to_client), "HTTP/1.1 502 ", 13);
}

static void test_an_echo_is_masked_however_it_is_cut(void **state)
{
#define RESPONSE(echo) "HTTP/1.1 200 " echo "\r\nEcho: " echo "\r\nContent-Length: 50\r\n\r\n<" echo echo ">"
    const char *response = RESPONSE(VALUE);
    for (size_t cut = 0; cut <= strlen(response); cut++) {
        reopen(state);
        client_sends(GET "\r\n");
        rewriter_from_server(&rewriter, response, cut);
        rewriter_server_paused(&rewriter);
        server_sends(response + cut);
        assert_string_equal(taken(&rewriter.to_client), RESPONSE(PLACEHOLDER));
    }
}

static void test_the_usual_encodings_and_trailers_are_masked(void **state)
{
    static const char *const echoes[] = { "sk-live%2F0123456789%2Babcde", "sk-live\\/0123456789+abcde",
                                          "736b2d6c6976652f303132333435363738392b6162636465",
                                          "c2stbGl2ZS8wMTIzNDU2Nzg5K2FiY2Rl" };
    for (size_t i = 0; i < COUNT_OF(echoes); i++) {
        reopen(state);
        client_sends(GET "\r\n");
        server_sends(CHUNKED "0\r\nEcho: ");
        server_sends(echoes[i]);
        server_sends("\r\n\r\n");
        const char *sent = taken(&rewriter.to_client);
        assert_int_equal(strlen(sent), strlen(CHUNKED "0\r\nEcho: \r\n\r\n") + strlen(echoes[i]));
        assert_null(strstr(sent, echoes[i] + strlen(echoes[i]) - 10));
    }
}

static void test_what_is_held_back_does_not_depend_on_the_value(void **state)
{
    static const char *const guesses[] = { "sk-live/012", "sk-live/01X" };
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        reopen(state);
        client_sends(GET "\r\n");
        server_sends("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n");
        taken(&rewriter.to_client);
        server_sends("line\n");
        server_sends(guesses[i]);
        rewriter_server_paused(&rewriter);
        assert_string_equal(taken(&rewriter.to_client), "line\n");
    }
}

static void test_the_start_of_an_echo_that_is_cut_short_stays_back(void **state)
{
    (void)state;
    client_sends(GET "\r\n");
    server_sends("HTTP/1.1 200 OK\r\n\r\nkey: sk-live/0123");
    rewriter_server_closed(&rewriter, false);
    assert_string_equal(taken(&rewriter.to_client), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nkey: ");
    assert_true(rewriter.is_cut_short);
}

/* Many servers end a body by closing, with no word of it in TLS. */
static void test_a_body_that_ends_as_a_secret_begins_is_whole(void **state)
{
    (void)state;
    client_sends(GET "\r\n");
    server_sends("HTTP/1.1 200 OK\r\n\r\na task");
    rewriter_server_closed(&rewriter, false);
    assert_string_equal(taken(&rewriter.to_client), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\na task");
}

static void test_each_pause_is_awaited_once(void **state)
{
    (void)state;
    client_sends(GET "\r\n");
    server_sends(CHUNKED);
    for (int round = 0; round < 2; round++) {
        server_sends("4\r\ntask\r\n");
        taken(&rewriter.to_client);
        assert_true(rewriter_awaits_pause(&rewriter));
        rewriter_server_paused(&rewriter);
        taken(&rewriter.to_client);
        assert_false(rewriter_awaits_pause(&rewriter));
    }
}

static void test_an_answer_to_head_has_no_body(void **state)
{
    (void)state;
    client_sends("HEAD / HTTP/1.1\r\nHost: api.test\r\n\r\n" GET "\r\n");
    server_sends("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n" EMPTY);
    assert_string_equal(taken(&rewriter.to_client), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n" EMPTY);
}

static void test_websocket_frames_keep_their_sizes_however_they_are_cut(void **state)
{
#define FRAMES(start, end) "\x01\x08" start "\x89\x18" start end "\x80\x10" end "\x81\x02sk"
    const char *frames = FRAMES("sk-live/", "0123456789+abcde");
    for (size_t cut = 0; cut <= strlen(frames); cut++) {
        reopen(state);
        client_sends(UPGRADE);
        server_sends(SWITCH);
        rewriter_from_server(&rewriter, frames, cut);
        rewriter_server_paused(&rewriter);
        server_sends(frames + cut);
        assert_string_equal(taken(&rewriter.to_client), SWITCH FRAMES("cordon-0", "0000000000000000"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_a_request_reads_the_same_however_it_is_cut, reopen),
        cmocka_unit_test_setup(test_a_request_that_servers_could_read_differently_is_refused, reopen),
        cmocka_unit_test_setup(test_headers_have_a_limit, reopen),
        cmocka_unit_test_setup(test_a_request_waits_for_the_answer_before_it, reopen),
        cmocka_unit_test_setup(test_a_request_behind_an_upgrade_gets_no_secret, reopen),
        cmocka_unit_test_setup(test_a_switch_that_was_not_asked_for_is_refused, reopen),
        cmocka_unit_test_setup(test_an_echo_is_masked_however_it_is_cut, reopen),
        cmocka_unit_test_setup(test_the_usual_encodings_and_trailers_are_masked, reopen),
        cmocka_unit_test_setup(test_what_is_held_back_does_not_depend_on_the_value, reopen),
        cmocka_unit_test_setup(test_the_start_of_an_echo_that_is_cut_short_stays_back, reopen),
        cmocka_unit_test_setup(test_a_body_that_ends_as_a_secret_begins_is_whole, reopen),
        cmocka_unit_test_setup(test_each_pause_is_awaited_once, reopen),
        cmocka_unit_test_setup(test_an_answer_to_head_has_no_body, reopen),
        cmocka_unit_test_setup(test_websocket_frames_keep_their_sizes_however_they_are_cut, reopen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
