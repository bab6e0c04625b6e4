/* How a keeper asks its guest what the sandbox uses. The figures are only for its owner's eyes, since a guest may lie.
 */
#pragma once

#include "protocol/guest.h"

/* An older guest does not answer. */
enum {
    GUEST_MEASURE = RANGE_GUEST + 0x78, /* keeper */
    GUEST_MEASURED,                     /* guest: a u64 for each of enum measure */
};

enum measure {
    MEASURE_CPU_US,          /* since the start, ended processes included */
    MEASURE_MEMORY_BYTES,    /* of the processes */
    MEASURE_CACHE_BYTES,     /* of the files that are kept in memory */
    MEASURE_DISK_USED_BYTES, /* on the file system of the working directory */
    MEASURE_DISK_TOTAL_BYTES,
    MEASURE_COUNT
};
