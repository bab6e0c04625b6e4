/* A layer's checksum covers the names, kinds, modes and contents in it, and not its owners or times. So it is the same
 * after the state folder has been restored from a backup. */
#pragma once

#include "store/snapshot/snapshot.h"

/* With `flushes`, each file and folder is also written to the disk. -1 with errno set. */
int layer_checksum(int tree, bool flushes, char out[LAYER_CHECKSUM_SIZE]);
