/* What a virtual machine's kernel unpacks first, in its "newc" archive format. */
#pragma once

#include "providers/vm/image.h"

/* Returns an anonymous file with init, the guest and the image's modules. */
int initramfs_make(const struct image *image, cordon_error *error);
