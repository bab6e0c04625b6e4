/* The parts that a journal and a stage's other files have in common. Each
 * starts with its kind and the format's version. */
#pragma once

#include "base/buffer.h"

#include <time.h>

void stored_put_header(struct buffer *out, const char *kind);
int stored_check_header(struct cursor *bytes, const char *kind, cordon_error *error);
void stored_put_time(struct buffer *out, struct timespec time);
struct timespec stored_get_time(struct cursor *bytes);
