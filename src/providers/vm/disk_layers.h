/* The scratch disk of a long-lived machine, as a stack of files in the machine's folder. The lowest is raw, and the
 * others are qcow2 files that name no backing file. Only the top one is written to, so that snapshots and the machines
 * made from them can hold hard links to the rest. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { DISK_MAX_LAYERS = 16 };

/* Zeroed has none. A layer's number is never used again in its machine. */
struct disk_layers {
    unsigned numbers[DISK_MAX_LAYERS]; /* from the lowest up */
    size_t count;
    uint64_t size_bytes;
};

struct layer_name {
    char text[24];
};
struct layer_name disk_layer_name(unsigned number);

/* Makes the file of an empty layer. */
int disk_layer_make(int folder, unsigned number, uint64_t size_bytes, cordon_error *error);
