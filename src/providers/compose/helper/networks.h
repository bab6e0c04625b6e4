/* What a stack's networks stand on.
 *
 * A bridge is also an interface of the host, which hears every broadcast on it. So services are joined by macvlan
 * interfaces instead, whose frames reach each other and never the host. Those need a parent interface that leads
 * nowhere: for each network, a bridge that the host has no address on. A bridge has a carrier only while it has a port,
 * so one idle container of Cordon's is joined to them all. */
#pragma once

#include "providers/compose/helper/stack.h"

/* Makes the stack's `parents`, once it has its images. */
int networks_prepare(const struct stack *stack, cordon_error *error);
/* Fails unless the engine has made each network as it was asked to. */
int networks_inspect(const struct stack *stack, cordon_error *error);
/* Does loopback_raise in each running service that has no other interface. A failure only costs it some look-ups. */
void networks_complete_loopbacks(const struct stack *stack);
