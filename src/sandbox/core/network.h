/* Joins the gate to a sandbox and its jobs. */
#pragma once

#include "network/gate.h"
#include "sandbox/job.h"

/* After GUEST_SETUP, while the walls are being built. Leaves keeper->gate NULL if the plan has no use for one or the
 * provider cannot carry one. */
int keeper_open_gate(struct keeper *keeper, cordon_error *error);
/* Once the guest is ready. A network that cannot be prepared is CORDON_ERROR_REFUSED if `required`, and otherwise a
 * capability less. */
int keeper_finish_gate(struct keeper *keeper, bool required, cordon_error *error);
