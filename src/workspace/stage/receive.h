/* Receives a root of a STAGE_KIND_TRANSFERRED stage from the sandbox. It is untrusted, and lands on the state folder's
 * disk. */
#pragma once

#include "workspace/stage/handle.h"

struct files_link;

/* Receives the root's whole tree (FILES_TREE_OUT). Until that has succeeded, the root counts as unchanged. It may have
 * grown by 16 GiB and a million entries, and may take nine tenths of the free space. */
int stage_receive(struct stage *stage, size_t root, struct files_link *link, cordon_error *error);
