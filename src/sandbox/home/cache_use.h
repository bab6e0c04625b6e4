/* The keeper's part in --caches: the view has them only for a provider that can lay an overlay on them. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Once the provider has made its offer. */
int cache_use_fit_view(struct keeper *keeper, cordon_error *error);
/* After a failed launch: whether it is to be tried again without them. */
bool cache_use_falls_back(struct keeper *keeper, const cordon_error *cause);
/* Before the first command. */
void cache_use_establish(struct keeper *keeper);
