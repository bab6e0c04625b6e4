/* Copies arguments out of JavaScript, and replies into it. */
#include "addon.h"

#include "base/scope.h"

#include <limits.h>
#include <string.h>

enum { COPY_MAX_BYTES = 4 << 20 };

static int read_text(napi_env env, napi_value value, char **text, cordon_error *error)
{
    size_t length = 0;
    if (napi_get_value_string_utf8(env, value, NULL, 0, &length) != napi_ok)
        return fail(error, CORDON_ERROR_INVALID, "an argument, path or name is not a string");
    if (!(*text = malloc(length + 1)) || napi_get_value_string_utf8(env, value, *text, length + 1, NULL) != napi_ok)
        return fail_memory(error);
    return strlen(*text) == length ? 0
                                   : fail(error, CORDON_ERROR_INVALID,
                                          "an argument, path or option holds a NUL, which the system cannot pass");
}

static int read_list(napi_env env, napi_value value, struct strings *list, cordon_error *error)
{
    uint32_t count = 0;
    if (napi_get_array_length(env, value, &count) != napi_ok)
        return fail(error, CORDON_ERROR_INVALID, "a list is not an array");
    for (uint32_t i = 0; i < count; i++) {
        AUTO_FREE char *text = NULL;
        napi_value item = NULL;
        napi_get_element(env, value, i, &item);
        int status = read_text(env, item, &text, error);
        if (status < 0)
            return status;
        strings_add(list, text);
    }
    return list->failed ? fail_memory(error) : 0;
}

static int read_number(napi_env env, napi_value value, int *number, cordon_error *error)
{
    double exact = -1;
    napi_get_value_double(env, value, &exact);
    if (!(exact >= 0 && exact <= INT_MAX) || exact != (int)exact)
        return fail(error, CORDON_ERROR_INVALID, "a whole number from 0 to %d is needed", INT_MAX);
    *number = (int)exact;
    return 0;
}

static int read_bytes(napi_env env, napi_value value, struct buffer *bytes, cordon_error *error)
{
    void *data = NULL;
    size_t size = 0;
    if (napi_get_buffer_info(env, value, &data, &size) != napi_ok)
        return fail(error, CORDON_ERROR_INVALID, "the data is neither a string nor a Uint8Array");
    buffer_add(bytes, data, size);
    return bytes->failed ? fail_memory(error) : 0;
}

int value_to_argument(napi_env env, napi_value value, enum kind kind, struct argument *argument, cordon_error *error)
{
    napi_valuetype type = napi_undefined;
    napi_typeof(env, value, &type);
    switch (kind) {
    case KIND_TEXT:
        return read_text(env, value, &argument->text, error);
    case KIND_OPTIONAL_TEXT:
        return type == napi_undefined ? 0 : read_text(env, value, &argument->text, error);
    case KIND_LIST:
        return type == napi_undefined ? 0 : read_list(env, value, &argument->list, error);
    case KIND_NUMBER:
        return read_number(env, value, &argument->number, error);
    case KIND_BYTES:
        return read_bytes(env, value, &argument->bytes, error);
    default:
        argument->handle = handle_from_value(env, value, kind);
        return argument->handle ? 0 : fail(error, CORDON_ERROR_INVALID, "it has been closed");
    }
}

void argument_free(struct argument *argument)
{
    free(argument->text);
    strings_free(&argument->list);
    buffer_free(&argument->bytes);
    handle_drop(argument->handle);
    *argument = (struct argument){ 0 };
}

static bool set_number(napi_env env, napi_value object, const char *name, int number)
{
    napi_value value = NULL;
    return napi_create_int32(env, number, &value) == napi_ok &&
           napi_set_named_property(env, object, name, value) == napi_ok;
}

static bool set_text(napi_env env, napi_value object, const char *name, const char *text)
{
    napi_value value = NULL;
    return napi_create_string_utf8(env, text, NAPI_AUTO_LENGTH, &value) == napi_ok &&
           napi_set_named_property(env, object, name, value) == napi_ok;
}

static void on_bytes_collected(napi_env env, void *data, void *hint)
{
    (void)env;
    (void)hint;
    free(data);
}

/* Copying many bytes would hold the event loop up, so JavaScript takes those over, unless it is one that may not. */
static bool set_bytes(napi_env env, napi_value object, struct buffer *bytes)
{
    napi_value value = NULL;
    napi_status status = napi_no_external_buffers_allowed;
    if (bytes->size > COPY_MAX_BYTES)
        status = napi_create_external_buffer(env, bytes->size, bytes->data, on_bytes_collected, NULL, &value);
    if (status == napi_no_external_buffers_allowed)
        status = napi_create_buffer_copy(env, bytes->size, bytes->data, NULL, &value);
    else if (status == napi_ok || status == napi_generic_failure) /* Node frees what is too large for it. */
        *bytes = (struct buffer){ 0 };
    return status == napi_ok && napi_set_named_property(env, object, "bytes", value) == napi_ok;
}

napi_value value_from_reply(napi_env env, struct reply *reply)
{
    napi_value object = NULL;
    bool whole =
        napi_create_object(env, &object) == napi_ok && set_number(env, object, "number", reply->number) &&
        (!reply->text || set_text(env, object, "text", reply->text)) &&
        (!reply->bytes.size || set_bytes(env, object, &reply->bytes)) &&
        (!reply->handle ||
         napi_set_named_property(env, object, "handle", handle_to_value(env, take_pointer(&reply->handle))) == napi_ok);
    if (!whole)
        return value_from_error(env, &(cordon_error){ CORDON_ERROR_LIMIT, 0, "the reply is too large for JavaScript" });
    reply->number_is_fd = false;
    return object;
}

napi_value value_from_error(napi_env env, const cordon_error *error)
{
    napi_value object = NULL;
    napi_create_object(env, &object);
    set_number(env, object, "code", error->code);
    set_number(env, object, "errno", error->system_errno);
    set_text(env, object, "message", error->message);
    return object;
}

void reply_free(struct reply *reply)
{
    if (reply->number_is_fd)
        close_fd(&reply->number);
    free(reply->text);
    buffer_free(&reply->bytes);
    handle_drop(reply->handle);
}
