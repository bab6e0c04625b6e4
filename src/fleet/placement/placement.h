/* Which host a sandbox goes to: the policy's `on`, else CORDON_HOST, else the first that fits of the profile's `prefer`
 * and then `fallback`. Each is a host's name or a label. Nothing here contacts a host: the caller passes that in. */
#pragma once

#include "fleet/placement/host_list.h"
#include "policy/policy.h"

struct placement {
    char host[64];      /* HOST_LOCAL, or the name of a registered one */
    json_t *considered; /* [{host, asked_by, taken, reason}], in order */
    json_t *fit;        /* the "mode", "tier", "provider" and "missing" that the host predicts */
};

void placement_free(struct placement *placement);

/* False if nothing names another host. It reads no file, so that a plain local run pays nothing. */
bool placement_is_asked(const cordon_policy *policy);

/* Where a policy could go, best first. Zeroed is empty. */
struct placement_options {
    struct host_list hosts;
    struct placement_option *items; /* each of the hosts, and each name that matches none */
    size_t count;
};

/* The options borrow from the policy and the table. Call placement_options_free either way. */
int placement_list(const cordon_policy *policy, const struct host_table *table, struct placement_options *options,
                   cordon_error *error);
void placement_options_free(struct placement_options *options);

/* Gives `hosts.items[index]` that host's reply to the query "fit", or an error. */
typedef void placement_probe(void *context, size_t index);

/* Probes the hosts in order, and creates nothing. Passes over those that are for production, down, full or unable to
 * enforce the plan; if none is left, the error gives each one's reason. Call placement_free either way. */
int placement_choose(const struct placement_options *options, placement_probe *probe, void *context,
                     struct placement *placement, cordon_error *error);
