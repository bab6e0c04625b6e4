/* A machine's memory in a snapshot. Most of it is in a sparse file, the base, which a restored machine maps privately
 * and later snapshots share. Pages that differ from the base travel with the devices' state, and are loaded at each
 * start. Where those are too many, a new base is made. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SAVED_MEMORY_FILE "memory"

enum { MEMORY_PAGE_BYTES = 4096 };

struct saved_memory {
    int folder; /* the machine's, which has the base of its last snapshot */
    int base;   /* or -1 */
    int fresh;  /* the new base, once there is one; or -1 */
    uint64_t size_bytes;
    struct buffer changed;      /* for the caller to keep in the end: each a u64 offset and the page */
    off_t hole_start, hole_end; /* in `base`: the last one found */
};

/* Call saved_memory_close either way. */
int saved_memory_open(struct saved_memory *memory, int folder, uint64_t size_bytes, cordon_error *error);
/* `page` is NULL for one of zeros. */
int saved_memory_take(struct saved_memory *memory, uint64_t offset, const void *page, cordon_error *error);
/* Leaves the base in the machine's folder, as SAVED_MEMORY_FILE. */
int saved_memory_finish(struct saved_memory *memory, cordon_error *error);
void saved_memory_close(struct saved_memory *memory);
