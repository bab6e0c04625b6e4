/* call(name, arguments) returns the reply. call(name, arguments, cancel, done) gives it to `done` later.
 *
 * Each such call has a thread, and not one of libuv's four: a command may run for days, and Node waits for those at its
 * exit. */
#include "addon.h"

#include "base/scope.h"
#include "os/thread.h"

enum { STACK_BYTES = 8 << 20, NAME_SIZE = 32 };

/* The way back to one JavaScript thread. Node may end that at any time, so this lasts until its last call has ended. */
struct inbox {
    pthread_mutex_t lock;
    napi_threadsafe_function queue; /* under the lock; NULL once it has closed */
    atomic_int references;
    size_t awaited; /* calls that keep the event loop alive */
};

struct call {
    const struct operation *operation;
    struct argument arguments[CALL_MAX_ARGUMENTS];
    struct argument cancel;
    struct reply reply;
    int status;
    cordon_error error;
    struct inbox *inbox;
    napi_ref done;
};

static void inbox_drop(struct inbox *inbox)
{
    if (inbox && atomic_fetch_sub(&inbox->references, 1) == 1) {
        pthread_mutex_destroy(&inbox->lock);
        free(inbox);
    }
}

static void free_arguments(struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
        argument_free(&call->arguments[i]);
    argument_free(&call->cancel);
}

static void call_free(struct call *call)
{
    free_arguments(call);
    reply_free(&call->reply);
    free(call);
}

static void run(struct call *call)
{
    call->status = call->operation->run(call->arguments, &call->reply, &call->error);
    free_arguments(call);
}

static napi_value outcome_of(napi_env env, struct call *call)
{
    return call->status < 0 ? value_from_error(env, &call->error) : value_from_reply(env, &call->reply);
}

static void *run_and_post(void *argument)
{
    struct call *call = argument;
    struct inbox *inbox = call->inbox;
    cordon_cancel_on(call->cancel.handle->fds[0]);
    run(call);
    cordon_cancel_on(-1);
    pthread_mutex_lock(&inbox->lock);
    bool posted = inbox->queue && napi_call_threadsafe_function(inbox->queue, call, napi_tsfn_nonblocking) == napi_ok;
    if (!posted)
        inbox->queue = NULL;
    pthread_mutex_unlock(&inbox->lock);
    if (!posted)
        call_free(call);
    inbox_drop(inbox);
    return NULL;
}

static void count_awaited(napi_env env, struct inbox *inbox, int change)
{
    inbox->awaited += (size_t)change;
    pthread_mutex_lock(&inbox->lock);
    if (inbox->queue)
        (inbox->awaited ? napi_ref_threadsafe_function : napi_unref_threadsafe_function)(env, inbox->queue);
    pthread_mutex_unlock(&inbox->lock);
}

/* `env` is NULL for what was still queued when the worker ended. */
static void deliver(napi_env env, napi_value unused, void *inbox, void *posted)
{
    struct call *call = posted;
    napi_value done = NULL;
    (void)unused;
    if (env && napi_get_reference_value(env, call->done, &done) == napi_ok) {
        napi_value outcome = outcome_of(env, call);
        napi_delete_reference(env, call->done);
        count_awaited(env, inbox, -1);
        napi_call_function(env, done, done, 1, &outcome, NULL);
    }
    call_free(call);
}

static int start(napi_env env, struct inbox *inbox, struct call *call, napi_value cancel, napi_value done)
{
    pthread_t thread;
    int status = value_to_argument(env, cancel, KIND_CANCEL, &call->cancel, &call->error);
    if (status < 0 || napi_create_reference(env, done, 1, &call->done) != napi_ok)
        return status < 0 ? status : fail_memory(&call->error);
    call->inbox = inbox;
    inbox->references++;
    if ((status = thread_start(&thread, STACK_BYTES, run_and_post, call, &call->error)) < 0) {
        inbox->references--;
        napi_delete_reference(env, call->done);
        return status;
    }
    pthread_detach(thread);
    count_awaited(env, inbox, 1);
    return 0;
}

static int prepare(napi_env env, struct call *call, napi_value name, napi_value arguments)
{
    char text[NAME_SIZE] = "";
    napi_get_value_string_utf8(env, name, text, sizeof(text), NULL);
    if (!(call->operation = operation_find(text)))
        return fail(&call->error, CORDON_ERROR_INVALID, "there is no operation '%s'", text);
    int status = 0;
    for (uint32_t i = 0; status == 0 && call->operation->signature[i]; i++) {
        napi_value value = NULL;
        napi_get_element(env, arguments, i, &value);
        status = value_to_argument(env, value, call->operation->signature[i], &call->arguments[i], &call->error);
    }
    return status;
}

/* A call that was started returns nothing. */
static napi_value on_call(napi_env env, napi_callback_info info)
{
    napi_value given[4];
    size_t count = COUNT_OF(given);
    void *inbox = NULL;
    struct call *call = calloc(1, sizeof(*call));
    if (!call || napi_get_cb_info(env, info, &count, given, NULL, &inbox) != napi_ok) {
        free(call);
        napi_throw_error(env, NULL, "out of memory");
        return NULL;
    }
    int status = prepare(env, call, given[0], given[1]);
    if (status == 0 && count == COUNT_OF(given) && (status = start(env, inbox, call, given[2], given[3])) == 0)
        return NULL;
    if ((call->status = status) == 0)
        run(call);
    napi_value outcome = outcome_of(env, call);
    call_free(call);
    return outcome;
}

static napi_value on_release(napi_env env, napi_callback_info info)
{
    napi_value handle = NULL;
    if (napi_get_cb_info(env, info, &(size_t){ 1 }, &handle, NULL, NULL) == napi_ok)
        handle_release_value(env, handle);
    return NULL;
}

static void on_closed(napi_env env, void *closed, void *hint)
{
    struct inbox *inbox = closed;
    (void)env;
    (void)hint;
    pthread_mutex_lock(&inbox->lock);
    inbox->queue = NULL;
    pthread_mutex_unlock(&inbox->lock);
    inbox_drop(inbox);
}

NAPI_MODULE_INIT()
{
    napi_value name = NULL;
    struct inbox *inbox = malloc(sizeof(*inbox));
    if (inbox)
        *inbox = (struct inbox){ .lock = PTHREAD_MUTEX_INITIALIZER, .references = 1 };
    if (!inbox || napi_create_string_utf8(env, "cordon", NAPI_AUTO_LENGTH, &name) != napi_ok ||
        napi_create_threadsafe_function(env, NULL, NULL, name, 0, 1, inbox, on_closed, inbox, deliver, &inbox->queue) !=
            napi_ok) {
        free(inbox);
        napi_throw_error(env, NULL, "cannot load Cordon's addon");
        return NULL;
    }
    count_awaited(env, inbox, 0);
    const napi_property_descriptor functions[] = {
        { .utf8name = "call", .method = on_call, .data = inbox },
        { .utf8name = "release", .method = on_release },
    };
    napi_define_properties(env, exports, COUNT_OF(functions), functions);
    return exports;
}
