/* OpenSSH certificates, as far as Cordon needs them: whether one is worth offering. ssh and the host judge the rest. */
#pragma once

#include "base/buffer.h"

enum { CERTIFICATE_MAX_BYTES = 64 * 1024 };

/* Whether the file holds one that will still be valid in a few seconds. */
bool certificate_is_fresh(const char *path);
/* Finds the certificate among the lines of `printed`, and keeps it in the file. */
int certificate_keep(const char *path, const struct buffer *printed, cordon_error *error);
