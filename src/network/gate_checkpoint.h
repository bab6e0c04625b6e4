/* What a gate must know to go on with a guest that another gate has served, in a copy of its machine: the addresses
 * that names were given, the authority that programs have loaded, and which servers listen. No connection goes on, and
 * nothing here is a rule: the new gate judges by its own. */
#pragma once

#include "network/gate.h"

void gate_checkpoint_put(const struct gate *gate, struct buffer *out);
/* In place of gate_attach. */
int gate_checkpoint_get(struct gate *gate, struct cursor *saved, struct channel *channel, cordon_error *error);
