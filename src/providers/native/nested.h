/* What --nested takes, and what it gives up.
 *
 * Landlock forbids mounts, so the sandbox has none of its rules for files, and so no broker. Nor can a mount protect a
 * name in a writable folder: from a mount namespace that lacks that mount, the name can be moved or replaced. So no
 * folder of the host's is written directly. Each is a stage, committed through the guard's rules at the end. */
#pragma once

#include "providers/offer.h"

/* Adds nested_sandboxes or its gap. If the plan asks for that and can have it, withdraws what it costs. */
void nested_offer(struct offer *offer, const struct plan *plan);
