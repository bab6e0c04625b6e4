/* What a provider can really do here, learnt without running a command. */
#pragma once

#include "providers/provider.h"

/* A provider on this host is asked to start a guest in an empty workspace, which is then ended; for a container or a VM
 * the probe has to do. The offer is the one for `plan`, or with a NULL plan for the default policy. */
int provider_trial(const struct provider *provider, const struct plan *plan, struct offer *offer, cordon_error *error);
