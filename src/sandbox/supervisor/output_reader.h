/* A connection that is being sent a detached command's output. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct connection;
struct exec;

/* Zeroed is stopped. */
struct reader {
    struct exec *exec;
    uint64_t position;
    uint64_t end; /* UINT64_MAX while it follows a command that runs */
    bool lossless;
};

void reader_start(struct connection *connection, struct exec *exec, unsigned flags);
/* Sends what the connection has room for. */
void reader_resume(struct connection *connection);
void reader_stop(struct reader *reader);

/* The exec has written more, or has ended. */
void readers_wake(struct exec *exec);
/* The first position that a lossless reader has still to be sent; UINT64_MAX for none. */
uint64_t readers_need(const struct exec *exec);
bool readers_exist(const struct exec *exec);
