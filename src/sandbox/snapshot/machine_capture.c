#include "sandbox/snapshot/machine_capture.h"

#include "os/clock.h"
#include "protocol/tunnel_checkpoint.h"
#include "sandbox/checkpoint/keeper_checkpoint.h"

/* A log is held up for as long as a reader of it is, and then lacks the bytes that wait in its pipes. */
enum { LOOK_EVERY_MS = 2, LOGS_PATIENCE_MS = 3000, TIMEOUT_MS = 20 * 1000 };

static int save(void *owner, cordon_error *error)
{
    struct machine_capture *capture = owner;
    struct keeper *keeper = capture->keeper;
    return keeper->provider->snapshots->save(&keeper->instance, capture->files, error);
}

/* What arrives after the checkpoint may be in neither it nor the saved machine. */
static void on_saved(void *owner, const cordon_error *failure)
{
    static const cordon_error late = { CORDON_ERROR_CONFLICT,
                                       .message = "the virtual machine went on sending while it was saved: try again" };
    struct machine_capture *capture = owner;
    const struct tunnel *tunnel = capture->keeper->tunnel;
    if (!failure && (!tunnel || tunnel_checkpoint_received_bytes(tunnel) != capture->received_bytes))
        failure = &late;
    capture->done(capture->owner, failure);
}

static int begin_saving(struct machine_capture *capture, cordon_error *error)
{
    struct keeper *keeper = capture->keeper;
    int status = keeper_checkpoint_write(keeper, capture->files, error);
    if (status < 0 || (status = capture->part.write(capture->part.owner, capture->files, error)) < 0)
        return status;
    capture->received_bytes = tunnel_checkpoint_received_bytes(keeper->tunnel);
    capture->saving = (struct thread_task){ .run = save, .ended = on_saved, .owner = capture };
    return thread_task_start(&capture->saving, keeper->loop, error);
}

/* Twice in a row, since a monitor that had run out of room needs a moment to notice that it has some again. */
static int look(struct machine_capture *capture, cordon_error *error)
{
    struct keeper *keeper = capture->keeper;
    uint64_t waited_ms = clock_now_ms() - capture->began_ms;
    if (keeper->lost)
        return fail(error, CORDON_ERROR_GONE, "the sandbox has ended");
    if (waited_ms > TIMEOUT_MS)
        return fail(error, CORDON_ERROR_TIMEOUT, "the sandbox's output did not come to rest: try again");
    bool is_ready = keeper_checkpoint_is_ready(keeper) &&
                    (waited_ms > LOGS_PATIENCE_MS || capture->part.is_ready(capture->part.owner));
    if (is_ready && capture->was_ready)
        return begin_saving(capture, error);
    capture->was_ready = is_ready;
    timer_start(keeper->loop, &capture->wait, LOOK_EVERY_MS);
    return 0;
}

static void on_wait(void *owner)
{
    struct machine_capture *capture = owner;
    cordon_error cause;
    if (look(capture, &cause) < 0)
        capture->done(capture->owner, &cause);
}

void machine_capture_start(struct machine_capture *capture)
{
    capture->began_ms = clock_now_ms();
    capture->wait = (struct timer){ .due = on_wait, .owner = capture };
    timer_start(capture->keeper->loop, &capture->wait, 0);
}

void machine_capture_stop(struct machine_capture *capture)
{
    timer_stop(&capture->wait);
    thread_task_stop(&capture->saving);
}
