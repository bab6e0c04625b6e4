#include "addon.h"

#include "base/scope.h"
#include "os/wakeup.h"

static void free_by_kind(enum kind kind, void *pointer)
{
    if (kind == KIND_POLICY)
        cordon_policy_free(pointer);
    else if (kind == KIND_COMMAND)
        cordon_command_free(pointer);
    else if (kind == KIND_EXEC)
        cordon_exec_free(pointer);
    else if (kind == KIND_RESULT)
        cordon_result_free(pointer);
    else if (kind == KIND_SANDBOX)
        cordon_sandbox_free(pointer);
    else if (kind == KIND_FILE)
        cordon_file_free(pointer);
}

struct handle *handle_new(enum kind kind, void *pointer, cordon_error *error)
{
    struct handle *handle = malloc(sizeof(*handle));
    if (!handle) {
        free_by_kind(kind, pointer);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *handle = (struct handle){ .kind = kind, .pointer = pointer, .fds = { -1, -1, -1 }, .references = 1 };
    return handle;
}

void handle_drop(struct handle *handle)
{
    if (!handle || atomic_fetch_sub(&handle->references, 1) > 1)
        return;
    free_by_kind(handle->kind, handle->pointer);
    for (size_t i = 0; i < COUNT_OF(handle->fds); i++)
        close_fd(&handle->fds[i]);
    free(handle);
}

static void release(struct handle **box)
{
    struct handle *handle = take_pointer(box);
    bool in_use = handle && handle->references > 1;
    if (in_use && handle->kind == KIND_EXEC)
        cordon_exec_kill(handle->pointer, NULL);
    else if (in_use && handle->kind == KIND_SANDBOX)
        cordon_sandbox_release(handle->pointer);
    else if (in_use && handle->kind == KIND_CANCEL)
        wakeup_send(handle->fds[0]);
    handle_drop(handle);
}

static void on_collected(napi_env env, void *box, void *hint)
{
    (void)env;
    (void)hint;
    release(box);
    free(box);
}

napi_value handle_to_value(napi_env env, struct handle *handle)
{
    napi_value value = NULL;
    struct handle **box = malloc(sizeof(struct handle *));
    if (!box) {
        handle_drop(handle);
        return NULL;
    }
    *box = handle;
    if (napi_create_external(env, box, on_collected, NULL, &value) != napi_ok)
        on_collected(env, box, NULL);
    return value;
}

static struct handle **box_of(napi_env env, napi_value value)
{
    void *box = NULL;
    return napi_get_value_external(env, value, &box) == napi_ok ? box : NULL;
}

struct handle *handle_from_value(napi_env env, napi_value value, enum kind kind)
{
    struct handle **box = box_of(env, value);
    if (!box || !*box || (*box)->kind != kind)
        return NULL;
    (*box)->references++;
    return *box;
}

void handle_release_value(napi_env env, napi_value value)
{
    struct handle **box = box_of(env, value);
    if (box)
        release(box);
}
