#include "base/address.h"

#include "base/scope.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

enum { LABEL_MAX_LENGTH = 63, IPV4_PREFIX_BITS = 8 * ADDRESS_IPV4_OFFSET };

/* clang-format off */
#define IPV4(a, b, c, d) { { [10] = 0xff, 0xff, a, b, c, d } }
/* clang-format on */

const struct address address_loopback_ipv4 = IPV4(127, 0, 0, 1);
const struct address address_loopback_ipv6 = { { [15] = 1 } };

/* The first that holds an address describes it. */
static const struct inner_range inner_ranges[] = {
    { "loopback", { IPV4(127, 0, 0, 0), IPV4_PREFIX_BITS + 8 } },
    { "loopback", { { { [15] = 1 } }, ADDRESS_BITS } },
    { "private", { IPV4(10, 0, 0, 0), IPV4_PREFIX_BITS + 8 } },
    { "private", { IPV4(172, 16, 0, 0), IPV4_PREFIX_BITS + 12 } },
    { "private", { IPV4(192, 168, 0, 0), IPV4_PREFIX_BITS + 16 } },
    { "private", { IPV4(100, 64, 0, 0), IPV4_PREFIX_BITS + 10 } },    /* carriers and overlay networks */
    { "private", { IPV4(168, 63, 129, 16), IPV4_PREFIX_BITS + 32 } }, /* Azure's host agent */
    { "private", { { { 0xfc } }, 7 } },
    { "private", { { { 0xfe, 0xc0 } }, 10 } },
    { "private", { { { 0, 0x64, 0xff, 0x9b, 0, 1 } }, 48 } }, /* a site's own NAT64 */
    { "link-local", { IPV4(169, 254, 0, 0), IPV4_PREFIX_BITS + 16 } },
    { "link-local", { { { 0xfe, 0x80 } }, 10 } },
    { "reserved", { IPV4(0, 0, 0, 0), IPV4_PREFIX_BITS + 8 } }, /* 0.0.0.0 and :: reach the host itself */
    { "reserved", { { { 0 } }, 96 } },
    { "reserved", { IPV4(192, 0, 0, 0), IPV4_PREFIX_BITS + 24 } },
    { "reserved", { IPV4(198, 18, 0, 0), IPV4_PREFIX_BITS + 15 } },
    { "reserved", { IPV4(224, 0, 0, 0), IPV4_PREFIX_BITS + 3 } },
    { "reserved", { { { 0xff } }, 8 } },
};

struct address address_from_ipv4(uint32_t number)
{
    struct address address = IPV4(0, 0, 0, 0);
    number = htonl(number);
    memcpy(address.bytes + ADDRESS_IPV4_OFFSET, &number, sizeof(number));
    return address;
}

bool address_is_ipv4(const struct address *address)
{
    return memcmp(address->bytes, address_loopback_ipv4.bytes, ADDRESS_IPV4_OFFSET) == 0;
}

static uint32_t number_at(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof(number));
    return ntohl(number);
}

uint32_t address_ipv4(const struct address *address)
{
    return address_is_ipv4(address) ? number_at(address->bytes + ADDRESS_IPV4_OFFSET) : 0;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

bool address_is_loopback(const struct address *address)
{
    return address_ipv4(address) >> 24 == 127 || address_equal(address, &address_loopback_ipv6);
}

bool address_is_unspecified(const struct address *address)
{
    return address_is_ipv4(address) ? address_ipv4(address) == 0 : address_equal(address, &(struct address){ 0 });
}

bool address_parse(const char *text, struct address *address)
{
    *address = address_from_ipv4(0);
    return inet_pton(AF_INET, text, address->bytes + ADDRESS_IPV4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

const char *address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + ADDRESS_IPV4_OFFSET, out, ADDRESS_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, out, ADDRESS_TEXT_SIZE);
    return out;
}

struct range range_around(const struct address *address, uint8_t bits)
{
    struct range range = { .bits = bits };
    memcpy(range.first.bytes, address->bytes, bits / 8);
    if (bits % 8)
        range.first.bytes[bits / 8] = address->bytes[bits / 8] & (uint8_t)(0xff00 >> bits % 8);
    return range;
}

bool range_contains(const struct range *range, const struct address *address)
{
    struct range around = range_around(address, range->bits);
    return address_equal(&around.first, &range->first) && address_is_ipv4(address) == address_is_ipv4(&range->first);
}

struct address address_unwrap(const struct address *address)
{
    static const struct range nat64 = { { { 0, 0x64, 0xff, 0x9b } }, 96 };
    static const struct range six_to_four = { { { 0x20, 0x02 } }, 16 };
    if (range_contains(&nat64, address))
        return address_from_ipv4(number_at(address->bytes + ADDRESS_IPV4_OFFSET));
    if (range_contains(&six_to_four, address))
        return address_from_ipv4(number_at(address->bytes + 2));
    return *address;
}

const struct inner_range *address_inner_range(const struct address *address)
{
    struct address real = address_unwrap(address);
    for (size_t i = 0; i < COUNT_OF(inner_ranges); i++)
        if (range_contains(&inner_ranges[i].range, &real))
            return &inner_ranges[i];
    return NULL;
}

static bool is_number(const char *label)
{
    const char *digits = text_after(label, "0x");
    return digits ? digits[strspn(digits, "0123456789abcdef")] == '\0' : label[strspn(label, "0123456789")] == '\0';
}

bool host_name_clean(const char *text, size_t length, char out[HOST_NAME_SIZE])
{
    if (length && text[length - 1] == '.')
        length--;
    if (length >= HOST_NAME_SIZE)
        return false;
    size_t label = 0;
    for (size_t i = 0; i < length; i++) {
        /* Not tolower, which follows the host program's locale. */
        out[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
        if (out[i] == '.' && i > label)
            label = i + 1;
        else if (!out[i] || !strchr("abcdefghijklmnopqrstuvwxyz0123456789-_", out[i]) || i - label >= LABEL_MAX_LENGTH)
            return false;
    }
    out[length] = '\0';
    return out[0] != '-' && !is_number(out + label);
}

const char *endpoint_format(const char *host, uint16_t port, char out[ENDPOINT_TEXT_SIZE])
{
    if (port)
        text_print(out, ENDPOINT_TEXT_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
    else
        text_print(out, ENDPOINT_TEXT_SIZE, "%s", host);
    return out;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && address_equal(&a->address, &b->address);
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *out)
{
    memset(out, 0, sizeof(*out));
    if (address_is_ipv4(&endpoint->address)) {
        out->ipv4.sin_family = AF_INET;
        out->ipv4.sin_port = htons(endpoint->port);
        out->ipv4.sin_addr.s_addr = htonl(address_ipv4(&endpoint->address));
        return sizeof(out->ipv4);
    }
    out->ipv6.sin6_family = AF_INET6;
    out->ipv6.sin6_port = htons(endpoint->port);
    memcpy(&out->ipv6.sin6_addr, endpoint->address.bytes, sizeof(endpoint->address.bytes));
    return sizeof(out->ipv6);
}

bool endpoint_from_socket(const union socket_address *from, struct endpoint *endpoint)
{
    if (from->any.sa_family == AF_INET) {
        endpoint->address = address_from_ipv4(ntohl(from->ipv4.sin_addr.s_addr));
        endpoint->port = ntohs(from->ipv4.sin_port);
        return true;
    }
    if (from->any.sa_family != AF_INET6)
        return false;
    memcpy(endpoint->address.bytes, &from->ipv6.sin6_addr, sizeof(endpoint->address.bytes));
    endpoint->port = ntohs(from->ipv6.sin6_port);
    return true;
}

void endpoint_put(struct buffer *body, const struct endpoint *endpoint)
{
    buffer_add(body, endpoint->address.bytes, sizeof(endpoint->address.bytes));
    buffer_put_u16(body, endpoint->port);
}

struct endpoint endpoint_get(struct cursor *body)
{
    struct endpoint endpoint = { 0 };
    const void *bytes = cursor_bytes(body, sizeof(endpoint.address.bytes));
    if (bytes)
        memcpy(endpoint.address.bytes, bytes, sizeof(endpoint.address.bytes));
    endpoint.port = cursor_u16(body);
    return endpoint;
}
