/* QEMU's migration stream, as far as it carries memory. QEMU can leave memory out of it only where that is mapped
 * shared, which a restored machine's is not. So the pages are taken out here. */
#pragma once

#include "providers/vm/saved_memory.h"

#include <stdio.h>

#define QEMU_MEMORY_BLOCK "pc.ram"

/* Copies `from` to `to`, but of QEMU_MEMORY_BLOCK only the pages that `memory` leaves as changed. */
int qemu_stream_split(FILE *from, FILE *to, struct saved_memory *memory, cordon_error *error);
