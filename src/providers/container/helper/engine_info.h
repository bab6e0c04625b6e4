/* What an engine says of itself. Asking is slow. */
#pragma once

#include "providers/container/helper/engine_api.h"

struct engine_info {
    bool rootless, has_gvisor;
    bool limits_memory, limits_cpus, limits_pids;
};

int engine_info_ask(struct engine_api *api, struct engine_info *info, cordon_error *error);

/* Docker 20.10 turns IPv6 off in a container, also on loopback. This sysctl turns it on there again. Its value is
 * NULL where the kernel has no IPv6, and the setting would fail the start. */
#define LOOPBACK_IPV6_SETTING "net.ipv6.conf.lo.disable_ipv6"
const char *engine_info_loopback_ipv6(void);
