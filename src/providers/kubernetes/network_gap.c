#include "providers/kubernetes/network_gap.h"

#include "base/scope.h"

const char *network_gap_text(enum network_gap gap)
{
    static const char *const texts[] = {
        [NETWORK_GAP_NO_POLICY] = "the namespace has no NetworkPolicy " NETWORK_POLICY_NAME " that Cordon may read, so "
                                  "internet sockets are denied altogether: apply Cordon's network-policy.yaml",
        [NETWORK_GAP_OTHER_POLICY] =
            "a NetworkPolicy in the namespace lets traffic through to or from Cordon's pods, so "
            "internet sockets are denied altogether: give sandboxes a namespace of their own",
        [NETWORK_GAP_IGNORED] =
            "the cluster does not enforce NetworkPolicy, so internet sockets are denied altogether: "
            "use a network plugin that does",
        [NETWORK_GAP_UNTESTED] = "NetworkPolicy could not be shown to hold, so internet sockets are denied altogether: "
                                 "let pods labelled cordon.role=witness start and reach each other",
    };
    return texts[(size_t)gap < COUNT_OF(texts) ? gap : NETWORK_GAP_UNTESTED];
}
