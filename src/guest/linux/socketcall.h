/* i386's C library makes sockets through socketcall, whose arguments lie in memory, where the allow-list cannot judge
 * them. So the guest makes such a socket itself, under that same list, and hands it over. */
#pragma once

#include "os/loop.h"

/* Before the first command. */
int socketcall_register(struct loop *loop, cordon_error *error);
