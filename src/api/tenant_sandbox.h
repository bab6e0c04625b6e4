/* What a server does to a tenant's sandbox beyond cordon.h. */
#pragma once

#include "base/json.h"

/* Fails only for a sandbox that is paused, and costs far less than its record. */
int tenant_sandbox_check_running(cordon_sandbox *sandbox, cordon_error *error);
/* Whether something failed because its sandbox is paused. */
bool tenant_sandbox_error_is_pause(const cordon_error *error);
/* Returns once every exec has been killed. The files stay. */
int tenant_sandbox_restart(cordon_sandbox *sandbox, cordon_error *error);
/* Oldest first: {time_ms, milli_cpus, cpu_us, memory_bytes, cache_bytes, disk_used_bytes, disk_total_bytes}. */
char *tenant_sandbox_samples(cordon_sandbox *sandbox, cordon_error *error);

/* What is to be taken away from the profile's network. The arrays hold hosts as for --allow-host, and may be NULL. */
struct tenant_filter {
    bool is_offline; /* everything is denied */
    const json_t *denied, *excepted;
};

/* For a sandbox that is yet to be made. Where its profile has the host's network, it can only be given up for good. */
int tenant_sandbox_plan_filter(cordon_policy *policy, const struct tenant_filter *filter, cordon_error *error);
/* Replaces the filter, and ends the connections that the new one denies. The record has it as "network_filter". */
int tenant_sandbox_set_filter(cordon_sandbox *sandbox, const struct tenant_filter *filter, cordon_error *error);
