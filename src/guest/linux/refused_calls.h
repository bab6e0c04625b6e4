/* Reports the calls that os/linux/seccomp/reported_calls.h leaves to the guest, and refuses each. */
#pragma once

#include "os/loop.h"

int refused_calls_register(struct loop *loop, cordon_error *error);
