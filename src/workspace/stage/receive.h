/* Receives a root of a KIND_CARRIED stage from the sandbox. It is untrusted, and lands on the state folder's disk. */
#pragma once

#include "workspace/stage/handle.h"

struct files_link;

/* Receives the root's whole tree (FILES_TREE_OUT). Until that has succeeded, the root counts as unchanged. It may have
 * grown by 16 GiB and a million entries, and may take nine tenths of the free space. */
int stage_take_back(struct stage *stage, size_t root, struct files_link *link, cordon_error *error);
