/* Why a cluster's NetworkPolicy cannot be relied on to isolate a sandbox's pod. */
#pragma once

#define NETWORK_POLICY_NAME "cordon-sandboxes"

enum network_gap {
    NETWORK_GAP_NONE,
    NETWORK_GAP_NO_POLICY,
    NETWORK_GAP_OTHER_POLICY,
    NETWORK_GAP_IGNORED,
    NETWORK_GAP_UNTESTED,
};

/* The cause and the remedy, as static text. */
const char *network_gap_text(enum network_gap gap);
