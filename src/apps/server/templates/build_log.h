/* A build's log: the file ID.log beside the templates, with one of E2B's entries on each line. The builder holds a lock
 * on it, so a build whose server has gone is known at once; and it stops when the file is removed. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

struct build_log {
    int fd;
    size_t size;
    char step[24];      /* "base", a number from 1, or "finalize" */
    struct buffer line; /* output that has no newline yet */
};

int build_log_create(struct build_log *log, int folder, const char *id, cordon_error *error);
void build_log_close(struct build_log *log);
void build_log_add(struct build_log *log, const char *level, const char *format, ...) PRINTF_LIKE(3, 4);
/* A command's output, in pieces. A size of 0 ends it. */
void build_log_output(struct build_log *log, const char *bytes, size_t size);
bool build_log_was_removed(const struct build_log *log);

bool build_log_is_held(int folder, const char *id);
void build_log_remove(int folder, const char *id);
/* Up to `limit` of the entries at `level` or above (NULL for all), after the first `offset` of them. */
json_t *build_log_read(int folder, const char *id, const char *level, size_t offset, size_t limit, cordon_error *error);
