/* No command makes a setuid or setgid program: outside, it would give the user's rights to whoever ran it.
 *
 * The allow-list refuses those bits where a file is made. chmod must still take them for a folder, which is how a group
 * shares one, and a filter cannot tell a folder from a file. So the guest carries out such a chmod itself, and leaves
 * the bits out for anything but a folder, as the kernel does with setgid for a user outside the file's group. */
#pragma once

#include "os/loop.h"

/* Before the first command. */
int setid_register(struct loop *loop, cordon_error *error);
