/* An image's root disk, made from a folder, a container image, a ready disk or the host's packages. */
#pragma once

#include "providers/vm/image_build/builder.h"

int root_disk_add(const struct builder *builder);
