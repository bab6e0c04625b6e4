/* The records, stages and folders that Cordon keeps on this host, as sources for an inventory. */
#pragma once

#include "providers/inventory.h"

extern const struct inventory_source source_sandboxes, source_stages, source_folders;

/* Takes an inventory of those, and of every provider's source. */
int state_inventory_take_all(struct inventory *inventory, const json_t *request, cordon_error *error);
/* What counts against a capacity: long-lived sandboxes, and one-shot runs for other machines. */
json_int_t state_inventory_count_live(const struct inventory *inventory);
