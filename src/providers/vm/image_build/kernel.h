/* An image's kernel: the stated one, the host's newest, or else the distribution's. */
#pragma once

#include "providers/vm/image_build/builder.h"

/* Adds it to the draft, with the modules that a machine needs. */
int kernel_add(const struct builder *builder);
