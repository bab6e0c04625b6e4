/* Answers: whole, streamed, and failures in each dialect's spelling.
 *
 * These take their JSON values. NULL is a failure, which request->error explains, or else a lack of memory. */
#pragma once

#include "apps/server/core/request.h"

int reply_with(struct request *request, unsigned status, const char *type, struct MHD_Response *response);
int reply_json(struct request *request, unsigned status, json_t *value);
int reply_text(struct request *request, unsigned status, const char *type, char *text);
/* Passes a failure on, and otherwise answers that it was done. */
int reply_done(struct request *request, int status);
int reply_stream(struct request *request, int fd, producer *produce);
int reply_emit(struct request *request, json_t *message);
/* A stream of just this message. */
int reply_single(struct request *request, json_t *message);
/* The body that reply_failure would send. */
json_t *reply_describe_failure(const struct request *request);
/* `in_call`: the request was sound, and its handler failed. */
void reply_failure(struct request *request, bool in_call);
