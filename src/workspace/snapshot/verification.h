/* Compares the layers of an open snapshot with their checksums. A difference is CORDON_ERROR_PROTOCOL. */
#pragma once

#include "store/snapshot/snapshot.h"

int verification_read_all(const struct snapshot *snapshot, cordon_error *error);
/* For a start, which must cost nothing that grows with the data: only as many layers as fit a small, fixed budget. */
int verification_read_small(const struct snapshot *snapshot, cordon_error *error);
