/* Reads a step's log in pieces, so that its size costs no memory. */
#pragma once

#include "workspace/step/step.h"
#include "workspace/undo/log.h"

struct log_reader {
    int fd;
    struct buffer bytes;
    size_t used;          /* of `bytes` */
    uint64_t whole_bytes; /* of the records that have been read */
    int cause;            /* an errno, once reading has failed */
};

#define AUTO_LOG_READER __attribute__((cleanup(log_reader_close))) struct log_reader

/* A step without a log has an empty one. */
struct log_reader log_reader_open(const struct step *step);
/* Returns false at the end, where `cause` is set if the log is damaged. The strings last until the next call. */
bool log_reader_next(struct log_reader *reader, struct log_record *record);
void log_reader_close(struct log_reader *reader);
