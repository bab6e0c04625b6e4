/* A plan's view as orders for a machine's init. See workspace/transfer.h. */
#pragma once

#include "providers/provider.h"
#include "workspace/transfer.h"

int loading_send(struct files_link *link, const struct instance *instance, cordon_error *error);
int loading_take_back(struct files_link *link, const struct instance *instance, cordon_error *error);
