#include "fleet/local/destroy.h"

#include "base/scope.h"
#include "client/keeper_socket.h"
#include "client/sandbox_connection.h"
#include "os/clock.h"
#include "os/wait.h"
#include "store/sandbox_folder.h"
#include "store/store.h"

#include <signal.h>

enum { ACKNOWLEDGE_MS = 15 * 1000, TEARDOWN_STEP_MS = 2000, TEARDOWN_MS = 60 * 60 * 1000, RELEASE_STEP_US = 2000 };

/* A signal may stop the keeper at any moment of its teardown. */
static int await_teardown(const cordon_sandbox *sandbox, int socket, cordon_error *error)
{
    for (uint64_t deadline_ms = clock_now_ms() + TEARDOWN_MS; clock_now_ms() < deadline_ms;) {
        int status = keeper_socket_await(sandbox, socket, TEARDOWN_STEP_MS, NULL, error);
        if (status != -CORDON_ERROR_TIMEOUT)
            return status;
        keeper_socket_signal(socket, SIGCONT);
    }
    keeper_socket_signal(socket, SIGKILL);
    return -CORDON_ERROR_GONE;
}

/* A keeper acknowledges the request at once. Its teardown may then take long, but each step has a deadline. */
static int request_teardown(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    if (socket < 0)
        return socket;
    buffer_put_string(&body, sandbox->actor);
    int status = message_send(socket, &(struct message){ .type = SANDBOX_DESTROY }, &body, ACKNOWLEDGE_MS, error);
    if (status < 0)
        return status;
    keeper_socket_continue_if_silent(socket);
    if (!wait_ready(socket, POLLIN, ACKNOWLEDGE_MS)) {
        keeper_socket_signal(socket, SIGKILL);
        return -CORDON_ERROR_GONE;
    }
    status = await_teardown(sandbox, socket, error);
    if (status == 0)
        keeper_socket_await_close(socket);
    return status;
}

static int await_release(const struct store *store, const char *id, cordon_error *error)
{
    for (uint64_t deadline_ms = clock_now_ms() + KEEPER_REPLY_TIMEOUT_MS;
         sandbox_folder_is_held(store_folder(store), id);) {
        if (clock_now_ms() > deadline_ms)
            return fail(error, CORDON_ERROR_TIMEOUT, "the supervisor process of sandbox %s neither answers nor ends",
                        id);
        usleep(RELEASE_STEP_US);
    }
    return 0;
}

static int close_record(const cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_STORE struct store *store = store_open(error);
    int status = store ? await_release(store, sandbox->id, error) : -CORDON_ERROR_SYSTEM;
    store_sweep();
    if (status < 0 || (status = store_find(store, sandbox->id, &record, error)) < 0)
        return status == -CORDON_ERROR_NOT_FOUND ? 0 : status;
    const struct termination termination = { .state = STATE_DESTROYING, .actor = sandbox->actor };
    return record.state == STATE_DESTROYED ? 0 : store_terminate(store, sandbox->id, &termination, error);
}

int local_destroy(cordon_sandbox *sandbox, cordon_error *error)
{
    int status = request_teardown(sandbox, error);
    return status == -CORDON_ERROR_GONE || status == -CORDON_ERROR_NOT_FOUND ? close_record(sandbox, error) : status;
}
