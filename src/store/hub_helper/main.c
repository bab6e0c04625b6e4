/* cordon-hub deliver | flush | register. The first empties the outbox in the background. `cordon hub` waits for the
 * other two, and shows the failure that they print. */
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/helper.h"
#include "os/places.h"
#include "store/database.h"
#include "store/hub.h"
#include "store/hub_helper/hub_client.h"
#include "store/outbox_delivery.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>

enum { FIRST_PAUSE_MS = 500, LONGEST_PAUSE_MS = 30000 };

static int send_route(struct store *store, struct hub_client *client, enum hub_route route, cordon_error *error)
{
    for (;;) {
        AUTO_FREE char *body = NULL;
        int64_t sequence = 0;
        int status = outbox_first(store, route, &sequence, &body, error);
        if (status <= 0)
            return status;
        if ((status = hub_client_post(client, route, body, error)) < 0) {
            outbox_note_failure(store, sequence, error->message, NULL);
            return status;
        }
        if ((status = outbox_remove(store, sequence, error)) < 0)
            return status;
    }
}

/* Takes the sender's role, unless another has it, and sends each route's messages up to the first that fails. Returns
 * 1 if none did, and 0 if there is another sender. */
static int send_all(struct store *store, int locks, bool wait, cordon_error *error)
{
    AUTO(hub_client_close) struct hub_client client = { 0 };
    int status = outbox_delivery_lock(locks, DELIVERY_SENDER, wait, error);
    if (status <= 0)
        return status;
    int opened = status = hub_client_open(&client, error);
    for (enum hub_route route = 0; opened == 0 && route < ROUTE_COUNT; route++) {
        cordon_error later;
        int sent = send_route(store, &client, route, status < 0 ? &later : error);
        status = status < 0 ? status : sent;
    }
    outbox_delivery_unlock(locks, DELIVERY_SENDER);
    return status < 0 ? status : 1;
}

/* As when the state folder has been removed. */
static bool is_gone(struct store *store)
{
    int moved = 0;
    sqlite3_file_control(store->database, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

/* Returns early, with false, when another has emptied the outbox or the state folder is gone. */
static bool pause_while_needed(struct store *store, uint64_t pause_ms)
{
    char notices[256];
    uint64_t until_ms = clock_now_ms() + pause_ms;
    AUTO_CLOSE int watch = transaction_watch(store, NULL);
    while (!is_gone(store) && outbox_has_messages(store, NULL) > 0) {
        uint64_t now_ms = clock_now_ms();
        if (now_ms >= until_ms)
            return true;
        if (poll(&(struct pollfd){ .fd = watch, .events = POLLIN }, 1, (int)(until_ms - now_ms)) > 0 &&
            read(watch, notices, sizeof(notices)) < 0)
            close_fd(&watch);
    }
    return false;
}

/* Returns false if it ends because the config names no hub any more. */
static bool retry(struct store *store, int locks)
{
    cordon_error cause;
    uint64_t pause_ms = FIRST_PAUSE_MS;
    int status = 0;
    while (status <= 0 && status != -CORDON_ERROR_NOT_FOUND && pause_while_needed(store, pause_ms)) {
        status = send_all(store, locks, true, &cause);
        pause_ms = 2 * pause_ms < LONGEST_PAUSE_MS ? 2 * pause_ms : LONGEST_PAUSE_MS;
    }
    return status != -CORDON_ERROR_NOT_FOUND;
}

static int deliver(struct store *store, int locks, cordon_error *error)
{
    while (!is_gone(store) && outbox_has_messages(store, error) > 0) {
        int status = send_all(store, locks, false, error);
        if (status > 0)
            continue;
        bool must_retry = status < 0 && status != -CORDON_ERROR_NOT_FOUND;
        if (!must_retry || outbox_delivery_lock(locks, DELIVERY_RETRIER, false, error) <= 0 || !retry(store, locks))
            break;
        outbox_delivery_unlock(locks, DELIVERY_RETRIER);
    }
    return 0;
}

static int use_outbox(bool in_background, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    /* When it gives up in the background, closing the store must not start it again. */
    store->delivers_on_close = !in_background;
    AUTO_CLOSE int locks = outbox_delivery_open_locks(store, error);
    if (locks < 0)
        return locks;
    return in_background ? deliver(store, locks, error) : send_all(store, locks, true, error);
}

static int post_capability(cordon_error *error)
{
    AUTO(hub_client_close) struct hub_client client = { 0 };
    AUTO_FREE char *body = json_finish(hub_capability(NULL, NULL), error);
    int status = body ? hub_client_open(&client, error) : -CORDON_ERROR_SYSTEM;
    return status < 0 ? status : hub_client_post(&client, ROUTE_CATALOGUE, body, error);
}

int hub_main(int argc, char **argv)
{
    const char *task = argc == 2 ? argv[1] : "";
    cordon_error error = { 0 };
    int status;
    (void)signal(SIGPIPE, SIG_IGN);
    if (text_equal(task, "deliver"))
        status = place_leave_directory(&error) < 0 ? -1 : use_outbox(true, &error);
    else if (text_equal(task, "flush"))
        status = use_outbox(false, &error);
    else if (text_equal(task, "register"))
        status = post_capability(&error);
    else
        status = fail(&error, CORDON_ERROR_INVALID, HUB_JOB " has no task '%.80s'", task);
    if (status < 0)
        (void)fputs(error.message, stderr);
    return status < 0;
}
