/* What a private root changes in the native provider's offer and walls. private_root_mounts.h builds it. */
#pragma once

#include "providers/provider.h"

/* After the rest of the offer. */
void private_root_offer(struct offer *offer, const struct plan *plan);
/* Keeps the copy from being removed, for as long as the descriptor that it returns is open. */
int private_root_lock_copy(const char *path, cordon_error *error);
/* After the usual walls have been set. */
void private_root_set_walls(struct instance *instance);
/* The overlay for `path` could not be made. */
int private_root_fail(const char *path, int cause, cordon_error *error);
