/* The capabilities of sudo's namespace do not reach the processes outside it (see root_namespace.h). So that `sudo
 * kill` works on those too, the guest sends such a signal in the caller's place. */
#pragma once

#include "os/loop.h"

int signals_register(struct loop *loop, cordon_error *error);
