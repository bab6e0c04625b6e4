/* What the network rules say of one name, address or connection. Pure: nothing is looked up or dialled. */
#pragma once

#include "policy/network_rules.h"

/* Of a name's addresses, the first HOST_MAX_ADDRESSES count. */
enum { HOST_MAX_ADDRESSES = 16, VERDICT_TEXT_SIZE = 2 * ENDPOINT_TEXT_SIZE };

struct verdict {
    bool allowed;
    bool unlisted; /* denied only because no rule speaks of it */
    char target[ENDPOINT_TEXT_SIZE];
    char rule[VERDICT_TEXT_SIZE];
    char remedy[VERDICT_TEXT_SIZE]; /* empty when allowed */
    char host[ENDPOINT_TEXT_SIZE];  /* with which `cordon allow` would lift the denial; or empty */
};

/* Each fills in the verdict and returns whether it allows. Names are clean; port 0 asks whether any port is open. */
bool verdict_for_name(const struct host_rules *rules, const char *name, uint16_t port, struct verdict *verdict);
/* For a connection made to an address. The loopback address stands for the host's. */
bool verdict_for_address(const struct host_rules *rules, const struct address *address, uint16_t port,
                         struct verdict *verdict);
/* For text that is either. */
bool verdict_for_host(const struct host_rules *rules, const char *host, uint16_t port, struct verdict *verdict);
/* For one address of a name that is itself allowed. */
bool verdict_for_resolved(const struct host_rules *rules, const char *name, const struct address *address,
                          uint16_t port, struct verdict *verdict);
/* Rewords the denial of a host that the user was asked about. */
void verdict_note_unanswered(struct verdict *verdict);

/* Whether --host-port is what leads from this endpoint inside to the host's. */
bool host_port_covers(const struct host_rules *rules, const struct address *address, uint16_t port);
/* The ports on which `name` may be reached. */
void host_open_ports(const struct host_rules *rules, const char *name, struct ports *ports);
/* The addresses that --resolve gives for `name`: those of its most specific pattern. Returns how many. */
size_t host_pinned_addresses(const struct host_rules *rules, const char *name, struct address *addresses,
                             size_t capacity);

/* The verdict on HOST[:PORT] as a user types it, under all of a policy's network options. */
int verdict_for_subject(const cordon_policy *policy, const char *subject, struct verdict *verdict, cordon_error *error);
