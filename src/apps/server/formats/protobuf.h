/* Binary Protobuf to and from JSON, for the calls in envd.proto. `method` is a call's last name, such as "Start". */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* Gives an object. A field that envd.proto lacks is refused. */
int protobuf_read_request(const char *method, struct cursor bytes, json_t **request, cordon_error *error);
int protobuf_put_answer(const char *method, const json_t *answer, struct buffer *out, cordon_error *error);
