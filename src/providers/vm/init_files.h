/* Sends a plan's view to a machine's init, and takes the changed trees back. See workspace/transfer.h. */
#pragma once

#include "providers/provider.h"
#include "workspace/transfer.h"

int init_files_send(struct files_link *link, const struct instance *instance, cordon_error *error);
int init_files_copy_back(struct files_link *link, const struct instance *instance, cordon_error *error);
