/* A file of a checkpoint: u32 version, the SHA-256 of the rest, and the rest. */
#pragma once

#include "base/buffer.h"

int checkpoint_file_write(int files, const char *name, const struct buffer *contents, cordon_error *error);
/* `contents` points into `storage`. */
int checkpoint_file_read(int files, const char *name, struct buffer *storage, struct cursor *contents,
                         cordon_error *error);
int checkpoint_file_fail_damaged(const char *name, cordon_error *error);
