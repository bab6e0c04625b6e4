/* u8 which parser | a DNS query, a TLS ClientHello, a proxy's reply, the proxy's variables, or a host rule. */
#include "fuzz.h"

#include "base/text.h"
#include "network/proxy.h"
#include "network/tls_hello.h"
#include "protocol/dns.h"

#include <string.h>

enum { DNS_HEADER_BYTES = 12, DNS_ANSWER_BYTES = 16 };

static bool is_clean(const char *name)
{
    char again[HOST_NAME_SIZE];
    struct address address;
    return host_name_clean(name, strlen(name), again) && text_equal(name, again) && !address_parse(name, &address) &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")];
}

static void read_dns(struct cursor input)
{
    struct dns_query query;
    struct dns_query echoed;
    AUTO(buffer_free) struct buffer reply = { 0 };
    if (!dns_read_query(input, &query))
        return;
    REQUIRE(query.question_size <= sizeof(query.question) && (!query.name[0] || is_clean(query.name)));
    dns_put_reply(&reply, &query, 1);
    REQUIRE(reply.size == DNS_HEADER_BYTES + query.question_size + (query.wants_ipv4 ? DNS_ANSWER_BYTES : 0));
    /* A reply is never answered, and without its flags it asks the same question. */
    REQUIRE(!dns_read_query(cursor_over(reply.data, reply.size), &echoed));
    reply.data[2] = 0;
    REQUIRE(dns_read_query(cursor_over(reply.data, reply.size), &echoed));
    REQUIRE(echoed.id == query.id && text_equal(echoed.name, query.name));
}

/* The gate decides as soon as it can, so later bytes must not change a verdict that lets a connection through. */
static void read_hello(struct cursor input)
{
    char name[HOST_NAME_SIZE];
    char early_name[HOST_NAME_SIZE];
    struct address address;
    size_t cut = cursor_u16(&input);
    enum tls_hello found = tls_hello_read(input, name);
    REQUIRE(found != TLS_HELLO_NAMED || is_clean(name) || address_parse(name, &address));
    REQUIRE(found != TLS_HELLO_INCOMPLETE || input.left < TLS_HELLO_MAX_BYTES);
    cut = cut < input.left ? cut : input.left;
    AUTO_FREE void *start = fuzz_exact_copy(input.at, cut);
    enum tls_hello early = tls_hello_read(cursor_over(start, cut), early_name);
    REQUIRE(early == TLS_HELLO_INCOMPLETE || early == found);
    REQUIRE(early != TLS_HELLO_NAMED || text_equal(name, early_name));
}

static void read_reply(struct cursor input)
{
    struct cursor rest = input;
    int status = proxy_read_reply(&rest);
    REQUIRE(status == -1 || (status == 0 && input.left < PROXY_MAX_REPLY_BYTES) || (status >= 200 && status <= 999));
    if (status <= 0)
        return;
    struct cursor head = cursor_over(input.at, input.left - rest.left);
    struct cursor short_head = cursor_over(head.at, head.left - 1);
    REQUIRE(proxy_read_reply(&head) == status && !head.left && proxy_read_reply(&short_head) <= 0);
}

static void read_variables(struct cursor input)
{
    const char *exceptions = cursor_string(&input);
    AUTO_FREE char *url = fuzz_text(input);
    AUTO(proxy_free) struct proxy proxy;
    AUTO(buffer_free) struct buffer request = { 0 };
    if (proxy_parse(url, exceptions, &proxy, NULL) < 0)
        return;
    REQUIRE(!proxy_serves(&proxy, "127.0.0.1", PORT_HTTPS));
    proxy_serves(&proxy, "www.example.com", PORT_HTTPS);
    proxy_serves(&proxy, "192.0.2.1", PORT_HTTPS);
    proxy_put_request(&proxy, "example.com", PORT_HTTPS, &request);
    int lines = 0;
    for (size_t i = 0; i < request.size; i++)
        lines += request.data[i] == '\n';
    REQUIRE(lines == (proxy.credentials ? 4 : 3));
}

static void read_pattern(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    struct host_pattern pattern;
    struct address again;
    char formatted[ADDRESS_TEXT_SIZE];
    if (host_pattern_parse(text, &pattern, NULL) < 0)
        return;
    if (pattern.kind != HOST_RANGE) {
        REQUIRE(is_clean(pattern.name));
        REQUIRE(host_pattern_matches_name(&pattern, pattern.name) == (pattern.kind == HOST_NAME));
        return;
    }
    REQUIRE(pattern.range.bits <= ADDRESS_BITS && range_contains(&pattern.range, &pattern.range.first));
    REQUIRE(address_parse(address_format(&pattern.range.first, formatted), &again));
    REQUIRE(address_equal(&again, &pattern.range.first));
}

void fuzz_network(struct cursor input)
{
    static void (*const parsers[])(struct cursor) = { read_dns, read_hello, read_reply, read_variables, read_pattern };
    size_t index = cursor_u8(&input) % COUNT_OF(parsers);
    parsers[index](input);
}
