/* As much of DNS as the guest's stub resolver speaks. */
#pragma once

#include "base/address.h"

enum { DNS_PORT = 53, DNS_QUESTION_MAX_BYTES = 255 + 4 };

enum dns_code { DNS_NO_ERROR = 0, DNS_NO_SUCH_NAME = 3 };

struct dns_query {
    uint16_t id;
    bool recursion_desired;
    bool wants_ipv4;
    char name[HOST_NAME_SIZE];                /* clean; empty if what was asked cannot be a host's name */
    uint8_t question[DNS_QUESTION_MAX_BYTES]; /* as it came, since clients compare even its letter case */
    size_t question_size;
};

/* False for anything but a well-formed query with one question. */
bool dns_read_query(struct cursor packet, struct dns_query *query);
/* The name has this IPv4 address and no other record, or does not exist if that is 0. */
void dns_put_reply(struct buffer *packet, const struct dns_query *query, uint32_t address);
