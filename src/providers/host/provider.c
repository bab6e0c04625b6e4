/* No isolation at all: a clean environment, limits and a timeout around a command that can do all its user can. */
#include "providers/common/plain_process.h"

static int host_probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    (void)plan;
    (void)error;
    offer->capabilities = CAN_ANYWHERE | CAN(HOST_NETWORK) | CAN(SOCKET_GRANTS);
    offer_withdraw(offer, ~offer->capabilities, "this provider isolates nothing");
    return 0;
}

/* It has no use for cgroups: a command that may write the host's files can leave any. */
const struct provider provider_host = {
    .name = "host",
    .tier = TIER_NONE,
    .probe = host_probe,
    .start = plain_process_start,
    .destroy = plain_process_destroy,
};
