/* The network options of a policy, parsed. What they allow is decided in policy/network_verdict.h. */
#pragma once

#include "base/address.h"
#include "policy/fields.h"

/* HOST_MAX_PORTS bounds the different ports that one policy allows outward, and those that it publishes. */
enum { HOST_MAX_RULES = 4096, HOST_MAX_PORTS = 256, PORT_HTTP = 80, PORT_HTTPS = 443 };

/* In place of the address in --resolve: the name is looked up, and may lead to a private or loopback address. */
#define RESOLVE_PRIVATE "private"

enum host_kind { HOST_NAME, HOST_SUFFIX, HOST_RANGE };

/* NAME, *.SUFFIX, ADDRESS or ADDRESS/BITS, each with an optional :PORT. */
struct host_pattern {
    enum host_kind kind;
    char name[HOST_NAME_SIZE]; /* for HOST_SUFFIX, what follows "*." */
    struct range range;
    uint16_t port; /* 0 where none was given */
};

struct host_rule {
    struct host_pattern pattern;
    struct address pinned; /* for --resolve */
    bool is_private;       /* for --resolve NAME=private, which pins nothing */
    const char *text;      /* as the policy has it */
    bool revokes;          /* for a change */
};

struct host_rule_list {
    struct host_rule *items;
    size_t count;
};

/* A set of ports, in the order in which they came. Zeroed is empty. */
struct ports {
    uint16_t items[HOST_MAX_PORTS];
    size_t count;
    bool overflowed;
};

struct publication {
    uint16_t host_port, port;
};

struct filter_rules {
    bool is_offline;
    struct host_rule_list denied, excepted;
};

/* Borrows the policy's strings, and owns those of the changes. */
struct host_rules {
    struct host_rule_list allow, deny, resolve;
    struct host_rule_list changes; /* oldest first: see policy/network_change.h */
    bool asks;                     /* of a host that no rule speaks of */
    struct filter_rules filter;    /* see policy/network_filter.h */
    struct ports host_ports;
    struct ports outward_ports; /* of every allow rule, and the host ports */
    struct publication published[HOST_MAX_PORTS];
    size_t published_count;
};

/* Checks one value of allow_host, deny_host, resolve, host_port or publish. The message says what is wrong with the
 * value; the caller adds where it came from. An empty allow_host is valid and allows nothing. */
int host_option_check(const char *key, const char *value, cordon_error *error);

/* Whether an allow rule names an address or a range, for which the sandbox needs routes. */
bool host_rules_name_addresses(const cordon_policy *policy);

int host_pattern_parse(const char *text, struct host_pattern *pattern, cordon_error *error);
/* For a pattern that allows: without a port of its own, it has those of HTTP and HTTPS. */
bool host_pattern_opens_port(const struct host_pattern *pattern, uint16_t port);
/* `name` is clean. Ports play no part. */
bool host_pattern_matches_name(const struct host_pattern *pattern, const char *name);
bool host_pattern_matches_address(const struct host_pattern *pattern, const struct address *address);
/* Whether every host of `inner` is one of `outer`. Of two patterns, either one holds the other or they share no host.
 */
bool host_pattern_holds(const struct host_pattern *outer, const struct host_pattern *inner);
bool host_patterns_overlap(const struct host_pattern *a, const struct host_pattern *b);

/* Also refuses options that contradict each other. Call host_rules_free either way. */
int host_rules_parse(const cordon_policy *policy, struct host_rules *rules, cordon_error *error);
/* Borrows the filter's strings. Leaves the rules as they were if it fails. */
int host_rules_set_filter(struct host_rules *rules, const struct network_filter *filter, cordon_error *error);
void host_rules_free(struct host_rules *rules);

bool ports_contain(const struct ports *ports, uint16_t port);
void ports_add(struct ports *ports, uint16_t port);
/* Adds those that an allow rule opens: its own, else 80 and 443. */
void ports_add_allowed(struct ports *ports, const struct host_pattern *pattern);
