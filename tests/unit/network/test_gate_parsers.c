/* The gate's readers of untrusted bytes: DNS queries, TLS hellos, and a proxy's settings and replies. */
#include "base/scope.h"
#include "network/proxy.h"
#include "network/tls_hello.h"
#include "protocol/dns.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

#define BYTES(literal) cursor_over(literal, sizeof(literal) - 1)
#define QUERY(name, type) BYTES("\x12\x34\1\0\0\1\0\0\0\0\0\0" name "\0\0" type "\0\1")

static void a_reply_echoes_the_question_as_it_was_spelt(void **state)
{
    static const char expected[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\2Ok\4teST\0\0\1\0\1"
                                   "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\x41\0\1";
    AUTO(buffer_free) struct buffer reply = { 0 };
    struct dns_query query;
    (void)state;
    assert_true(dns_read_query(QUERY("\2Ok\4teST", "\1"), &query));
    assert_string_equal(query.name, "ok.test");
    dns_put_reply(&reply, &query, 0x7f410001);
    assert_int_equal(reply.size, sizeof(expected) - 1);
    assert_memory_equal(reply.data, expected, reply.size);
}

static void another_type_has_no_record_and_a_refused_name_does_not_exist(void **state)
{
    AUTO(buffer_free) struct buffer empty = { 0 };
    AUTO(buffer_free) struct buffer missing = { 0 };
    struct dns_query query;
    (void)state;
    assert_true(dns_read_query(QUERY("\2ok\4test", "\x1c"), &query));
    dns_put_reply(&empty, &query, 0x7f410001);
    dns_put_reply(&missing, &query, 0);
    assert_memory_equal(empty.data + 2, "\x85\x80\0\1\0\0", 6);
    assert_memory_equal(missing.data + 2, "\x85\x83\0\1\0\0", 6);
}

static void a_label_with_a_dot_or_a_nul_is_no_name(void **state)
{
    struct dns_query query;
    (void)state;
    assert_true(dns_read_query(QUERY("\4x.ok\4test", "\1"), &query));
    assert_string_equal(query.name, "");
    assert_true(dns_read_query(QUERY("\2x\0\2ok\4test", "\1"), &query));
    assert_string_equal(query.name, "");
}

static void malformed_queries_are_refused(void **state)
{
    AUTO(buffer_free) struct buffer long_name = { 0 };
    struct cursor whole = QUERY("\2ok\4test", "\1");
    struct dns_query query;
    (void)state;
    for (size_t size = 0; size < whole.left; size++)
        assert_false(dns_read_query(cursor_over(whole.at, size), &query));
    assert_false(dns_read_query(QUERY("\xc0\x0c", "\1"), &query));
    assert_false(dns_read_query(BYTES("\x12\x34\x81\0\0\1\0\0\0\0\0\0\1x\0\0\1\0\1"), &query));
    buffer_add(&long_name, whole.at, 12);
    for (int i = 0; i < 128; i++)
        buffer_add_text(&long_name, "\1x");
    buffer_add(&long_name, "\0\0\1\0\1", 5);
    assert_false(dns_read_query(cursor_over(long_name.data, long_name.size), &query));
}

#define SERVER_NAME "\0\0\0\x0c\0\x0a\0\0\7Ok.test"
#define OTHER_EXTENSION "\0\x2b\0\3\2\3\4"

static struct buffer make_hello(struct cursor extensions, size_t record_bytes)
{
    static const char start[] = "\3\3RANDOMRANDOMRANDOMRANDOMRANDOM..\0\0\2\x13\1\1\0";
    AUTO(buffer_free) struct buffer message = { 0 };
    struct buffer records = { 0 };
    buffer_put_u32(&message, (uint32_t)(1 << 24 | (sizeof(start) - 1 + 2 + extensions.left)));
    buffer_add(&message, start, sizeof(start) - 1);
    buffer_put_u16(&message, (uint16_t)extensions.left);
    buffer_add(&message, extensions.at, extensions.left);
    for (size_t at = 0; at < message.size; at += record_bytes) {
        size_t size = message.size - at < record_bytes ? message.size - at : record_bytes;
        buffer_add_text(&records, "\x16\3\1");
        buffer_put_u16(&records, (uint16_t)size);
        buffer_add(&records, message.data + at, size);
    }
    return records;
}

static enum tls_hello read_extensions(struct cursor extensions)
{
    AUTO(buffer_free) struct buffer hello = make_hello(extensions, 16384);
    char name[HOST_NAME_SIZE];
    return tls_hello_read(cursor_over(hello.data, hello.size), name);
}

static void a_server_name_is_found_however_the_hello_is_cut(void **state)
{
    (void)state;
    for (size_t record_bytes = 1; record_bytes < 80; record_bytes++) {
        AUTO(buffer_free) struct buffer hello = make_hello(BYTES(OTHER_EXTENSION SERVER_NAME), record_bytes);
        char name[HOST_NAME_SIZE];
        for (size_t size = 0; size < hello.size; size++)
            assert_int_equal(tls_hello_read(cursor_over(hello.data, size), name), TLS_HELLO_INCOMPLETE);
        assert_int_equal(tls_hello_read(cursor_over(hello.data, hello.size), name), TLS_HELLO_NAMED);
        assert_string_equal(name, "ok.test");
    }
}

static void a_hello_that_could_be_read_in_two_ways_is_malformed(void **state)
{
    char name[HOST_NAME_SIZE];
    (void)state;
    assert_int_equal(read_extensions(BYTES(OTHER_EXTENSION)), TLS_HELLO_NO_NAME);
    assert_int_equal(read_extensions(BYTES("\0\0\0\x08\0\6\0\0\3::1")), TLS_HELLO_NAMED);
    assert_int_equal(read_extensions(BYTES(SERVER_NAME SERVER_NAME)), TLS_HELLO_MALFORMED);
    assert_int_equal(read_extensions(BYTES("\0\0\0\x0a\0\x08\0\0\1x\0\0\1y")), TLS_HELLO_MALFORMED);
    assert_int_equal(read_extensions(BYTES("\0\0\0\x08\0\6\0\0\3x\0y")), TLS_HELLO_MALFORMED);
    assert_int_equal(read_extensions(BYTES("\0\0\0\x40short")), TLS_HELLO_MALFORMED);
    assert_int_equal(tls_hello_read(BYTES("\x15\3\1\0\2\1\x5a"), name), TLS_HELLO_MALFORMED);
    assert_int_equal(tls_hello_read(BYTES("\x16\3\1\0\0"), name), TLS_HELLO_MALFORMED);
    assert_int_equal(tls_hello_read(BYTES("\x16\3\1\0\4\1\xff\xff\xff"), name), TLS_HELLO_MALFORMED);
    assert_int_equal(tls_hello_read(BYTES("\x15"), name), TLS_HELLO_INCOMPLETE);
    assert_int_equal(tls_hello_read(BYTES("\x15other"), name), TLS_HELLO_NOT_TLS);
    assert_int_equal(tls_hello_read(BYTES("SSH-2.0-client\r\n"), name), TLS_HELLO_NOT_TLS);
}

static void an_endless_hello_is_given_up(void **state)
{
    static const char padding[TLS_HELLO_MAX_BYTES / 2];
    AUTO(buffer_free) struct buffer hello = make_hello(cursor_over(padding, sizeof(padding)), 1);
    char name[HOST_NAME_SIZE];
    (void)state;
    assert_int_equal(tls_hello_read(cursor_over(hello.data, TLS_HELLO_MAX_BYTES), name), TLS_HELLO_MALFORMED);
}

static void proxy_credentials_are_unescaped(void **state)
{
    AUTO(proxy_free) struct proxy proxy = { 0 };
    AUTO(buffer_free) struct buffer request = { 0 };
    (void)state;
    assert_int_equal(proxy_parse("HTTP://me:p%40ss@w%zz@[::1]:3128/", NULL, &proxy, NULL), 0);
    assert_string_equal(proxy.host, "::1");
    assert_int_equal(proxy.port, 3128);
    proxy_put_request(&proxy, "2001:db8::1", 22, &request);
    assert_string_equal(request.data, "CONNECT [2001:db8::1]:22 HTTP/1.1\r\nHost: [2001:db8::1]:22\r\n"
                                      "Proxy-Authorization: Basic bWU6cEBzc0B3JXp6\r\n\r\n");
}

static void an_unusable_proxy_is_refused_without_its_password(void **state)
{
    static const char *const urls[] = { "socks5://me:secret@p.test:1080", "https://me:secret@p.test", "me:secret@",
                                        "http://me:secret" };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        AUTO(proxy_free) struct proxy proxy = { 0 };
        cordon_error error = { 0 };
        assert_int_equal(proxy_parse(urls[i], NULL, &proxy, &error), -CORDON_ERROR_INVALID);
        assert_null(strstr(error.message, "secret"));
    }
}

static void no_proxy_excepts_domains_ports_and_ranges(void **state)
{
    AUTO(proxy_free) struct proxy proxy = { 0 };
    AUTO(proxy_free) struct proxy unused = { 0 };
    (void)state;
    assert_int_equal(proxy_parse("p.test:3128", "A.test, .b.test,,<local>,c.test:22 192.0.2.0/24", &proxy, NULL), 0);
    assert_false(proxy_serves(&proxy, "a.test", 443));
    assert_false(proxy_serves(&proxy, "x.a.test", 443));
    assert_false(proxy_serves(&proxy, "b.test", 443));
    assert_false(proxy_serves(&proxy, "c.test", 22));
    assert_false(proxy_serves(&proxy, "192.0.2.9", 443));
    assert_false(proxy_serves(&proxy, "127.0.0.1", 443));
    assert_true(proxy_serves(&proxy, "xa.test", 443));
    assert_true(proxy_serves(&proxy, "c.test", 443));
    assert_true(proxy_serves(&proxy, "198.51.100.1", 443));
    assert_int_equal(proxy_parse("p.test:3128", "*", &unused, NULL), 0);
    assert_false(proxy_serves(&unused, "a.test", 443));
}

static int reply_status(struct cursor bytes)
{
    return proxy_read_reply(&bytes);
}

static void a_proxys_reply_ends_at_its_blank_line(void **state)
{
    static const char endless[PROXY_MAX_REPLY_BYTES];
    struct cursor reply = BYTES("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\nVia: x\n\nSSH-");
    (void)state;
    for (size_t size = 0; size < reply.left - strlen("SSH-"); size++)
        assert_int_equal(reply_status(cursor_over(reply.at, size)), 0);
    assert_int_equal(proxy_read_reply(&reply), 200);
    assert_int_equal(reply.left, strlen("SSH-"));
    assert_int_equal(reply_status(BYTES("HTTP/1.1 407\r\n\r\n")), 407);
    assert_int_equal(reply_status(BYTES("HTTP/1.1 2000 OK\r\n\r\n")), -1);
    assert_int_equal(reply_status(BYTES("SSH-2.0-server\r\n")), -1);
    assert_int_equal(reply_status(cursor_over(endless, sizeof(endless))), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_echoes_the_question_as_it_was_spelt),
        cmocka_unit_test(another_type_has_no_record_and_a_refused_name_does_not_exist),
        cmocka_unit_test(a_label_with_a_dot_or_a_nul_is_no_name),
        cmocka_unit_test(malformed_queries_are_refused),
        cmocka_unit_test(a_server_name_is_found_however_the_hello_is_cut),
        cmocka_unit_test(a_hello_that_could_be_read_in_two_ways_is_malformed),
        cmocka_unit_test(an_endless_hello_is_given_up),
        cmocka_unit_test(proxy_credentials_are_unescaped),
        cmocka_unit_test(an_unusable_proxy_is_refused_without_its_password),
        cmocka_unit_test(no_proxy_excepts_domains_ports_and_ranges),
        cmocka_unit_test(a_proxys_reply_ends_at_its_blank_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
