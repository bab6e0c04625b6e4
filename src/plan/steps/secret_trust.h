/* Whom the two sides of a connection with a secret believe. Outside that is the host's authorities. Inside it is the
 * sandbox's own too, through the variables that TLS libraries read; guest/trust_files.h writes what they name. */
#pragma once

#include "plan/planner.h"

int secret_trust_prepare(struct planner *planner, cordon_error *error);
