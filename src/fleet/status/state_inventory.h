/* What lies in Cordon's own folders, as sources for an inventory. */
#pragma once

#include "providers/inventory.h"

extern const struct inventory_source source_sandboxes, source_stages, source_folders;

/* Takes a inventory of those, and of every provider's source. */
int inventory_take_all(struct inventory *inventory, const json_t *question, cordon_error *error);
/* What counts against a capacity: long-lived sandboxes, and one-shot runs for other machines. */
json_int_t inventory_count_live(const struct inventory *inventory);
