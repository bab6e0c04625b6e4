/* A plan's view as orders for a machine's init. See provider/cargo.h. */
#pragma once

#include "provider/cargo.h"
#include "provider/provider.h"

int loading_send(struct files_link *link, const struct instance *instance, cordon_error *error);
int loading_take_back(struct files_link *link, const struct instance *instance, cordon_error *error);
