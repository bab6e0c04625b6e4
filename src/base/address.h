/* IP addresses, ranges and host names as values. Nothing here touches the network. */
#pragma once

#include "base/buffer.h"

#include <netinet/in.h>

enum {
    ADDRESS_BITS = 128,
    ADDRESS_IPV4_OFFSET = 12,
    ADDRESS_TEXT_SIZE = 46,
    HOST_NAME_SIZE = 254,
    ENDPOINT_TEXT_SIZE = HOST_NAME_SIZE + sizeof("[]:65535"),
};

/* An IPv4 address is kept in its IPv6-mapped form, so that no second spelling of it can slip past a rule. */
struct address {
    uint8_t bytes[ADDRESS_BITS / 8];
};

struct range {
    struct address first;
    uint8_t bits; /* of all 128, also for IPv4 */
};

extern const struct address address_loopback_ipv4, address_loopback_ipv6;

struct address address_from_ipv4(uint32_t number);
bool address_is_ipv4(const struct address *address);
/* 0 for an IPv6 address. */
uint32_t address_ipv4(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
bool address_is_loopback(const struct address *address);
/* 0.0.0.0 or ::. */
bool address_is_unspecified(const struct address *address);

/* Dotted decimal or IPv6 text, without brackets. */
bool address_parse(const char *text, struct address *address);
const char *address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE]);

/* An IPv6 range holds no IPv4 address, however wide it is. */
bool range_contains(const struct range *range, const struct address *address);
struct range range_around(const struct address *address, uint8_t bits);

/* The IPv4 address that a NAT64 or 6to4 address leads to; otherwise the address itself. */
struct address address_unwrap(const struct address *address);

/* Addresses that lead to the host itself or to its own network. */
struct inner_range {
    const char *kind; /* such as "loopback" */
    struct range range;
};
/* NULL for a public address. */
const struct inner_range *address_inner_range(const struct address *address);

/* Copies a well-formed host name in lower case and without a final dot. Text that some resolver would take for an
 * address, such as "0x7f.1", is not a name. */
bool host_name_clean(const char *text, size_t length, char out[HOST_NAME_SIZE]);

/* HOST:PORT, with brackets around an IPv6 address; the host alone for port 0. */
const char *endpoint_format(const char *host, uint16_t port, char out[ENDPOINT_TEXT_SIZE]);

struct endpoint {
    struct address address;
    uint16_t port;
};

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* Returns the size to give to bind or connect. */
socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *out);
/* False for another family. */
bool endpoint_from_socket(const union socket_address *from, struct endpoint *endpoint);

void endpoint_put(struct buffer *body, const struct endpoint *endpoint);
struct endpoint endpoint_get(struct cursor *body);
