/* The messages of a Connect call, as JSON or binary Protobuf. An answer is in its request's form, and not compressed.
 */
#pragma once

#include "apps/server/core/request.h"

bool connect_call_is_binary(const struct request *request);
/* Replaces request->body. */
int connect_call_read_message(struct request *request, struct cursor message, bool is_compressed);
/* Appends an answer, which is given as JSON, in binary. */
int connect_call_put_binary(struct request *request, const char *text, struct buffer *out);
/* For a call that streams its request: makes each message that is now whole request->body, and calls `handle`. What is
 * left over stays in request->raw_body. */
int connect_call_feed(struct request *request, const char *bytes, size_t size, handler *handle);
