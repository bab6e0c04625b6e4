/* The files that a snapshot has besides its layers, such as a machine's memory and disks. A list among them gives each
 * one's size and checksum. Large ones are hard links that snapshots share, and are read only for the first. */
#pragma once

#include "store/snapshot/snapshot.h"

/* Writes the list, waits for the disk, and counts the files in the snapshot's sizes. A passing snapshot gets only the
 * sizes. `*known` is the list of an earlier snapshot, or NULL, and becomes this one's. */
int own_files_seal(struct snapshot *snapshot, json_t **known, cordon_error *error);
/* NULL if it cannot be read. */
json_t *own_files_read_list(const struct snapshot *snapshot);
/* Without `reads_contents`, only that each is there and has its size. Succeeds for a snapshot that has none. */
int own_files_check(const struct snapshot *snapshot, bool reads_contents, cordon_error *error);
