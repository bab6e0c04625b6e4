/* Reading the JSON that callers send. Nothing is ignored: a member is either understood or refused. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum field_type { FIELD_TEXT, FIELD_COUNT, FIELD_SWITCH, FIELD_OBJECT, FIELD_TEXTS, FIELD_OBJECTS, FIELD_TEXT_MAP };
struct field {
    const char *name;
    enum field_type type;
    bool required;
};

int fields_parse(struct cursor text, json_t **object, cordon_error *error);
/* Refuses members that are not among `fields`, which ends with a NULL name, and drops those that are null. */
int fields_check(json_t *object, const struct field *fields, cordon_error *error);
/* For a checked FIELD_COUNT; 0 if it is missing. */
unsigned fields_count(const json_t *object, const char *name);
bool fields_is_on(const json_t *object, const char *name);
/* For a volume or a secret. */
int fields_check_e2b_name(const char *name, cordon_error *error);

json_t *fields_encode_base64(const void *bytes, size_t size);
int fields_decode_base64(const char *text, struct buffer *out, cordon_error *error);
