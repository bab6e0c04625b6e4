/* Destroying a sandbox on this host, whether its keeper responds, is stuck or is dead. */
#pragma once

#include "client/sandbox.h"

int local_destroy(cordon_sandbox *sandbox, cordon_error *error);
