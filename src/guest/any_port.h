/* Under --ask, a connection to any port or address must wait for the user, and the kernel refuses one at once where
 * nothing listens. So the guest looks at each connect(2) before it goes ahead, and listens where it leads.
 *
 * This is a convenience and never a wall. Where the kernel or an outer sandbox does not allow it, only the ports that
 * the rules name, and 80 and 443, can be asked about. */
#pragma once

#include "guest/listeners.h"

/* Before the first command. */
int any_port_open(struct listeners *listeners, cordon_error *error);
