/* The caller's own HTTP proxy: where it is, which hosts go round it, and the CONNECT exchange. No message made here
 * holds any part of the proxy's URL but its host and port. */
#pragma once

#include "policy/network_rules.h"

enum { PROXY_MAX_REPLY_BYTES = 16 * 1024 };

/* Zeroed is no proxy. */
struct proxy {
    char host[HOST_NAME_SIZE]; /* a name or an address */
    uint16_t port;
    char *credentials; /* in base64, or NULL */
    struct host_rule_list exceptions;
    bool except_all;
};

/* The values of HTTPS_PROXY and NO_PROXY; either may be NULL or empty. Call proxy_free either way. */
int proxy_parse(const char *url, const char *exceptions, struct proxy *proxy, cordon_error *error);
int proxy_from_environment(struct proxy *proxy, cordon_error *error);
void proxy_free(struct proxy *proxy);

/* `host` is a clean name or an address. A loopback address never goes by a proxy, which has a loopback of its own. */
bool proxy_serves(const struct proxy *proxy, const char *host, uint16_t port);

void proxy_put_request(const struct proxy *proxy, const char *host, uint16_t port, struct buffer *request);
/* Returns the final reply's status and moves past its head; 0 while that is incomplete, and -1 if it is not HTTP. */
int proxy_read_reply(struct cursor *bytes);
