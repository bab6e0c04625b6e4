/* multipart/form-data, read piece by piece in constant memory. libmicrohttpd's own reader does not tell where one part
 * ends and the next begins, nor that a body was cut short, and an upload must be published only when it is whole. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

enum { MULTIPART_MAX_BOUNDARY = 70, MULTIPART_MAX_HEADER_BYTES = 16 << 10 };

enum multipart_event {
    MULTIPART_MORE,  /* keep what the cursor has left, which is less than the header limit, and come back with more */
    MULTIPART_BEGIN, /* of a part: see `field` and `filename` */
    MULTIPART_DATA,
    MULTIPART_END, /* of that part */
};

struct multipart {
    enum { AT_START, IN_PREAMBLE, AFTER_DELIMITER, IN_HEADERS, IN_DATA, IN_EPILOGUE } place;
    char delimiter[sizeof("\r\n--") + MULTIPART_MAX_BOUNDARY];
    char field[256], filename[PATH_MAX];
};

int multipart_start(struct multipart *parser, const char *content_type, cordon_error *error);
/* Returns an event. `data` points into the input. */
int multipart_next(struct multipart *parser, struct cursor *input, struct cursor *data, cordon_error *error);
/* Whether the closing delimiter has been read. */
bool multipart_is_whole(const struct multipart *parser);
