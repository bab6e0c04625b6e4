/* A root made of the files that the host's Debian packages have installed. It takes neither root nor a network. */
#pragma once

#include "providers/vm/image_build/builder.h"

/* Writes the essential packages' files, and the recipe's, as a tar archive. */
int packages_archive(const struct builder *builder, const char *archive);
