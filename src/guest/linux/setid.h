/* No command makes a setuid or setgid program: outside, it would give the user's rights to whoever ran it.
 *
 * The allow-list refuses those bits where a file is made. chmod must still take them for a folder, which is how a group
 * shares one, and a filter cannot tell a folder from a file. So the guest carries out such a chmod itself, and leaves
 * the bits out for anything but a folder, as the kernel does with setgid for a user outside the file's group. */
#pragma once

#include "os/loop.h"

/* Before the first command. openat2 can make such a file, and is only for a sandbox that makes none in the host's
 * folders but through a commit, which leaves the bits out. Bubblewrap needs it. */
int setid_register(struct loop *loop, bool allows_openat2, cordon_error *error);
