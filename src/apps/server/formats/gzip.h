/* gzip, a piece at a time and in constant memory. */
#pragma once

#include "base/buffer.h"

struct gzip;

/* NULL when out of memory. */
struct gzip *gzip_new_reader(void);
struct gzip *gzip_new_writer(void);
void gzip_free(struct gzip *gzip);

/* Returns the size of the next piece that `input` yields, which `piece` then covers; 0 once all of it is used. */
int gzip_read(struct gzip *reader, struct cursor *input, struct cursor *piece, cordon_error *error);
/* Fails unless what was read ends with a checksum, which was right. */
int gzip_check_whole(const struct gzip *reader, cordon_error *error);
/* Appends all that a whole input yields; CORDON_ERROR_LIMIT beyond `max_bytes`. */
int gzip_read_all(struct cursor input, size_t max_bytes, struct buffer *out, cordon_error *error);

/* Appends to `out`, though perhaps nothing yet. An empty input is the end. */
int gzip_write(struct gzip *writer, struct cursor input, struct buffer *out, cordon_error *error);
