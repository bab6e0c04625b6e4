/* The library does the wire format. This walks its structures by their descriptors, none of which contains itself. */
#include "apps/server/formats/protobuf.h"

#include "apps/server/formats/fields.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "src/apps/server/formats/envd.pb-c.h"

#include <string.h>

/* Two bytes on the wire can stand for a hundred in memory. */
enum { UNPACKED_MAX_BYTES = 16 << 20, MAX_REPEATS = 65536, ALLOCATION_OVERHEAD_BYTES = 32 };

static const ProtobufCMethodDescriptor *find_method(const char *name)
{
    return protobuf_c_service_descriptor_get_method_by_name(&envd__calls__descriptor, name);
}

static void *member_at(const ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

static bool holds_any_bytes(const ProtobufCMessage *message)
{
    return message->descriptor == &envd__streams__in__descriptor ||
           message->descriptor == &envd__streams__out__descriptor;
}

/* Only bytes and messages are ever repeated. */
static size_t item_size(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_BYTES ? sizeof(ProtobufCBinaryData) : sizeof(ProtobufCMessage *);
}

/* Requests */

static json_t *message_json(const ProtobufCMessage *message, cordon_error *error);

static json_t *text_json(ProtobufCBinaryData text, const char *name, cordon_error *error)
{
    const char *bytes = text.len ? (const char *)text.data : "";
    json_t *value = memchr(bytes, '\0', text.len) ? NULL : json_stringn(bytes, text.len);
    if (!value)
        error_set(error, CORDON_ERROR_INVALID, "'%s' must be UTF-8, with no NUL", name);
    return value;
}

static json_t *value_json(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, const void *at,
                          cordon_error *error)
{
    const ProtobufCBinaryData *data = at;
    const ProtobufCEnumValue *named;
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return holds_any_bytes(message) ? fields_encode_base64(data->len ? data->data : (const void *)"", data->len)
                                        : text_json(*data, field->name, error);
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_json(*(ProtobufCMessage *const *)at, error);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)at);
    case PROTOBUF_C_TYPE_ENUM:
        named = protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)at);
        return named ? json_string(named->name) : json_sprintf("%d", *(const int *)at);
    default:
        return json_integer(*(const uint32_t *)at);
    }
}

static int add_pair(json_t *map, const Envd__Pair *pair, const char *name, cordon_error *error)
{
    AUTO_JSON json_t *key = text_json(pair->key, name, error);
    return key ? json_object_set_new(map, json_string_value(key), text_json(pair->value, name, error)) : -1;
}

static json_t *repeated_json(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                             cordon_error *error)
{
    size_t count = *(size_t *)member_at(message, field->quantifier_offset);
    const char *items = *(char **)member_at(message, field->offset);
    bool is_map = field->descriptor == &envd__pair__descriptor;
    if (count > MAX_REPEATS) {
        error_set(error, CORDON_ERROR_LIMIT, "'%s' has more than %d values", field->name, MAX_REPEATS);
        return NULL;
    }
    AUTO_JSON json_t *all = is_map ? json_object() : json_array();
    for (size_t i = 0; i < count; i++) {
        const void *item = items + i * item_size(field);
        if ((is_map ? add_pair(all, *(Envd__Pair *const *)item, field->name, error)
                    : json_array_append_new(all, value_json(message, field, item, error))) < 0)
            return NULL;
    }
    return take_pointer(&all);
}

static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return true;
    return field->type == PROTOBUF_C_TYPE_MESSAGE ? *(void **)member_at(message, field->offset) != NULL
                                                  : *(protobuf_c_boolean *)member_at(message, field->quantifier_offset);
}

static json_t *message_json(const ProtobufCMessage *message, cordon_error *error)
{
    if (message->n_unknown_fields) {
        error_set(error, CORDON_ERROR_INVALID, "field %u of a %s is not supported", message->unknown_fields[0].tag,
                  message->descriptor->short_name);
        return NULL;
    }
    AUTO_JSON json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (!is_present(message, field))
            continue;
        json_t *value = field->label == PROTOBUF_C_LABEL_REPEATED
                            ? repeated_json(message, field, error)
                            : value_json(message, field, member_at(message, field->offset), error);
        if (json_object_set_new(object, field->name, value) < 0)
            return NULL;
    }
    return take_pointer(&object);
}

static void *allocate_within(void *budget, size_t size)
{
    size_t *left = budget;
    if (size >= *left || *left - size <= ALLOCATION_OVERHEAD_BYTES) {
        *left = 0;
        return NULL;
    }
    *left -= size + ALLOCATION_OVERHEAD_BYTES;
    return malloc(size);
}

static void release(void *budget, void *memory)
{
    (void)budget;
    free(memory);
}

int protobuf_read_request(const char *method, struct cursor bytes, json_t **request, cordon_error *error)
{
    size_t left_bytes = UNPACKED_MAX_BYTES;
    ProtobufCAllocator allocator = { allocate_within, release, &left_bytes };
    ProtobufCMessage *message = protobuf_c_message_unpack(find_method(method)->input, &allocator, bytes.left, bytes.at);
    if (!message)
        return left_bytes ? fail(error, CORDON_ERROR_INVALID, "the message is not valid Protobuf for %s", method)
                          : fail(error, CORDON_ERROR_LIMIT, "the message has too many values");
    cordon_error cause;
    error_set(&cause, CORDON_ERROR_SYSTEM, "out of memory");
    *request = message_json(message, &cause);
    protobuf_c_message_free_unpacked(message, &allocator);
    return *request ? 0 : fail(error, cause.code, "%s", cause.message);
}

/* Answers. These return false for a lack of memory, or for JSON that does not fit the message. */

static bool fill_message(const ProtobufCMessageDescriptor *descriptor, const json_t *value, ProtobufCMessage **out);

static bool fill_bytes(const ProtobufCMessage *message, const json_t *value, ProtobufCBinaryData *data)
{
    struct buffer bytes = { 0 };
    const char *text = json_string_value(value);
    if (text && holds_any_bytes(message))
        bytes.failed |= fields_decode_base64(text, &bytes, NULL) < 0;
    else if (text)
        buffer_add(&bytes, text, json_string_length(value));
    *data = (ProtobufCBinaryData){ bytes.size, (uint8_t *)bytes.data };
    return text && !bytes.failed;
}

static json_t *time_json(const char *text)
{
    json_int_t time_ms = timestamp_parse(text);
    return time_ms < 0 ? NULL : json_pack("{sI sI}", "seconds", time_ms / 1000, "nanos", time_ms % 1000 * 1000000);
}

static bool fill_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, const json_t *value,
                       void *at)
{
    const char *text = json_string_value(value);
    AUTO_JSON json_t *time = field->descriptor == &envd__time__descriptor ? time_json(text) : NULL;
    const ProtobufCEnumValue *named;
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return fill_bytes(message, value, at);
    case PROTOBUF_C_TYPE_MESSAGE:
        return fill_message(field->descriptor, time ? time : value, at);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)at = json_is_true(value);
        return true;
    case PROTOBUF_C_TYPE_ENUM:
        named = text ? protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, text) : NULL;
        *(int *)at = named ? named->value : 0;
        return named;
    case PROTOBUF_C_TYPE_INT64: /* which JSON may spell as text */
        *(int64_t *)at = text ? strtoll(text, NULL, 10) : json_integer_value(value);
        return true;
    default:
        *(uint32_t *)at = (uint32_t)json_integer_value(value);
        return true;
    }
}

static json_t *pairs_of(json_t *map)
{
    AUTO_JSON json_t *pairs = json_array();
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value)
        if (json_array_append_new(pairs, json_pack("{ss sO}", "key", key, "value", value)) < 0)
            return NULL;
    return take_pointer(&pairs);
}

static bool fill_repeated(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, json_t *value)
{
    AUTO_JSON json_t *list = json_is_object(value) ? pairs_of(value) : json_incref(value);
    size_t *count = member_at(message, field->quantifier_offset);
    char *items = *(char **)member_at(message, field->offset) = calloc(json_array_size(list) + 1, item_size(field));
    bool filled = items && json_is_array(list);
    for (; filled && *count < json_array_size(list); ++*count)
        filled = fill_value(message, field, json_array_get(list, *count), items + *count * item_size(field));
    return filled;
}

/* Even after a failure, `*out` is NULL or can be freed. */
static bool fill_message(const ProtobufCMessageDescriptor *descriptor, const json_t *value, ProtobufCMessage **out)
{
    const char *name;
    json_t *member;
    if (!json_is_object(value) || !(*out = malloc(descriptor->sizeof_message)))
        return false;
    protobuf_c_message_init(descriptor, *out);
    json_object_foreach ((json_t *)value, name, member) {
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(descriptor, name);
        if (json_is_null(member))
            continue;
        if (!field)
            return false;
        bool is_repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (!is_repeated && field->type != PROTOBUF_C_TYPE_MESSAGE)
            *(protobuf_c_boolean *)member_at(*out, field->quantifier_offset) = true;
        if (is_repeated ? !fill_repeated(*out, field, member)
                        : !fill_value(*out, field, member, member_at(*out, field->offset)))
            return false;
    }
    return true;
}

int protobuf_put_answer(const char *method, const json_t *answer, struct buffer *out, cordon_error *error)
{
    ProtobufCMessage *message = NULL;
    char *room = fill_message(find_method(method)->output, answer, &message)
                     ? buffer_reserve(out, protobuf_c_message_get_packed_size(message))
                     : NULL;
    if (room)
        buffer_commit(out, protobuf_c_message_pack(message, (uint8_t *)room));
    protobuf_c_message_free_unpacked(message, NULL);
    return room ? 0 : fail(error, CORDON_ERROR_SYSTEM, "cannot put the answer to %s into Protobuf", method);
}
