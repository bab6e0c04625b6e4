/* Sends a detached command's output to the connections that ask for it, each at its own pace. */
#pragma once

#include "sandbox/supervisor/exec_table.h"
#include "sandbox/supervisor/output_buffer.h"

/* Accepts the request. `flags` are enum cordon_logs_flag. */
void output_reader_start(struct connection *connection, struct exec *exec, const struct output_buffer *buffer,
                         unsigned flags);
/* Sends what the connection has room for, and after the last of it ends the request. */
void output_reader_send(struct connection *connection);

/* The exec has written more, or has ended. */
void output_reader_wake_all(struct exec *exec);
/* The first position that a lossless reader has still to be sent; UINT64_MAX for none. */
uint64_t output_reader_oldest_needed(const struct exec *exec);
bool output_reader_any(const struct exec *exec);
