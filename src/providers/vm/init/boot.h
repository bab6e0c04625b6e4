/* From the kernel's start to the first message to the host. */
#pragma once

#include "providers/vm/init/init.h"

/* Loads the drivers and opens the ports. */
int boot_start(struct init *init, cordon_error *error);
/* Waits for a driver to make the node. */
int boot_wait_for_device(const char *path, cordon_error *error);
/* Makes the folder first, if it is missing. */
int boot_mount(const char *type, const char *target, unsigned long flags, const char *options, cordon_error *error);
