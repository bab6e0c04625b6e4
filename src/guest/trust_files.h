/* Writes the files by which programs trust a sandbox's own authority, beside those that they trusted before. It is done
 * inside, so that an image keeps its own list, and no file is read that a command could not read. */
#pragma once

#include "base/buffer.h"

/* `body` is that of GATE_TRUST. */
int trust_files_write(struct cursor *body, cordon_error *error);
