/* A machine's own files in a snapshot:
 *
 *   machine.json   "format", what the machine ran on and was made of, and the SHA-256 of `state`
 *   state          the devices, and the pages that `memory` lacks
 *   memory         see saved_memory.h
 *   disk-N         see disk_layers.h
 *
 * The last two kinds never change. They are hard links, which the machine's folder and other snapshots have too. */
#pragma once

#include "providers/vm/machine.h"

/* What a saved machine needs unchanged of its image. */
json_t *saved_machine_identify(const struct image *image);

/* For a machine that is stopped, and stays so. */
int saved_machine_write(struct machine *machine, json_t *image_identity, int files, cordon_error *error);
/* Starts a machine from `files` in place of a boot, and leaves it stopped. Call machine_stop either way. */
int saved_machine_start(struct machine *machine, struct machine_request *request, int files, cordon_error *error);
