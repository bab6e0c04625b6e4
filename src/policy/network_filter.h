/* What a sandbox's owner takes away from its network, and may give back while it runs. A connection must pass both the
 * filter and the policy's rules, so no filter opens anything. Within the filter an exception beats a denial. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "policy/network_rules.h"

enum { NETWORK_FILTER_MAX_RULES = 1024 };

/* Checks the patterns, which are as for --allow-host, but hold for every port unless they name one. */
int network_filter_check(const struct network_filter *filter, cordon_error *error);
/* Refuses an exception for a host that the policy does not let the sandbox reach anyway. */
int network_filter_check_exceptions(const struct network_filter *filter, const cordon_policy *policy,
                                    cordon_error *error);
bool network_filter_denies_any(const struct network_filter *filter);
bool network_filter_denies_all(const struct network_filter *filter);
/* The denial that stops a connection, as text, or NULL. Of `name` and `address` either may be NULL; port 0 is any. */
const char *network_filter_find_denial(const struct host_rules *rules, const char *name, const struct address *address,
                                       uint16_t port);

void network_filter_put(struct buffer *body, const struct network_filter *filter);
void network_filter_get(struct cursor *body, struct network_filter *filter);
json_t *network_filter_json(const struct network_filter *filter);
void network_filter_free(struct network_filter *filter);
