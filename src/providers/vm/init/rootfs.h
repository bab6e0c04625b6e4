/* The sandbox's root in a virtual machine: the image, with the plan's view mounted over it. */
#pragma once

#include "providers/vm/init/init.h"

/* Mounts both disks, and makes the image this process's root, writable until rootfs_make_read_only. The working
 * directory stays on the scratch disk. */
int rootfs_enter(struct init *init, cordon_error *error);
/* For the requests that are about a path. */
int rootfs_serve(struct init *init, enum init_request type, struct cursor *body, cordon_error *error);
/* Makes `path` a read-only mount, apart from the mounts beneath it. */
int rootfs_make_read_only(const char *path, cordon_error *error);
