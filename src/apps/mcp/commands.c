#include "apps/mcp/commands.h"

#include "apps/mcp/result_notes.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>

enum { MAX_RUNNING = 16, MAX_ENDED = 64, STOP_WAIT_MS = 10 * 1000 };
/* Output is sent at most this often. A silent command is reported too, so that the client goes on waiting. */
enum { PROGRESS_EVERY_MS = 1000, SILENT_PROGRESS_EVERY_MS = 5000 };

/* Kills the command if it still runs. */
static void release_process(struct running *running)
{
    watch_stop(&running->watch);
    capture_free(take_pointer(&running->capture));
    shell_run_free(&running->shell);
}

static void running_free(struct running *running)
{
    struct running **link = &running->session->commands;
    while (*link != running)
        link = &(*link)->next;
    *link = running->next;
    release_process(running);
    command_output_free(&running->output);
    buffer_free(&running->notes);
    free(running->title);
    free(running);
}

static struct request *take_waiter(struct running *running)
{
    timer_stop(&running->wait_over);
    timer_stop(&running->progress);
    return take_pointer(&running->waiter);
}

static uint64_t seconds_so_far(const struct running *running)
{
    return (clock_now_ms() - running->started_ms) / 1000;
}

static void add_still_running(const struct running *running, struct buffer *text)
{
    buffer_add_format(text,
                      "[still running after %" PRIu64 " s, with the id %" PRIu64
                      ": read_output waits for more, and stop_command ends it]\n",
                      seconds_so_far(running), running->id);
}

/* Frees a command that ended within the call that started it. */
static void answer(struct running *running)
{
    struct buffer text = { 0 };
    command_output_take(&running->output, running->wants_all_output, &text);
    bool refused = running->was_denied || result_notes_sound_refused(&text);
    buffer_add(&text, running->notes.data, running->notes.size);
    if (refused)
        buffer_add_format(&text, "[cordon: the sandbox's policy may have denied something. %s]\n",
                          running->session->policy_words);
    if (running->capture)
        add_still_running(running, &text);
    else if (running->was_stopped)
        buffer_add_text(&text, "[stopped]\n");
    else if (running->status || !text.size || running->is_known || running->is_background)
        buffer_add_format(&text, "[exit status %d]\n", running->status);
    request_answer(take_waiter(running), &text, running->status != 0 && !running->is_stopping);
    running->is_known |= running->capture != NULL;
    if (!running->is_known)
        running_free(running);
}

static void on_wait_over(void *owner)
{
    answer(owner);
}

static void on_progress(void *owner)
{
    struct running *running = owner;
    struct buffer *recent = &running->output.recent;
    if (!recent->size && clock_now_ms() - running->last_progress_ms >= SILENT_PROGRESS_EVERY_MS)
        buffer_add_format(recent, "[still running after %" PRIu64 " s]\n", seconds_so_far(running));
    if (recent->size) {
        request_send_progress(running->waiter, recent);
        running->last_progress_ms = clock_now_ms();
    }
    buffer_free(recent);
    timer_start(&running->session->loop, &running->progress, PROGRESS_EVERY_MS);
}

/* Only the call that started a command takes it along. Even that one does not if the client merely grew tired of
 * waiting, as the official one does after 60 s in spite of any progress, unless it is told otherwise. */
static void on_cancelled(void *owner, bool timed_out)
{
    struct running *running = owner;
    take_waiter(running);
    if (!running->is_known && !timed_out) {
        running_free(running);
    } else if (!running->is_known) {
        running->is_known = true;
        buffer_add_format(&running->session->notes,
                          "[cordon: an earlier call timed out in the client, but its command was left running, with "
                          "the id %" PRIu64 ": read_output gives its output and its status]\n",
                          running->id);
    }
}

static void on_ready(void *owner, short revents)
{
    struct running *running = owner;
    char piece[CAPTURE_PIECE_BYTES];
    enum cordon_stream stream;
    cordon_error error;
    (void)revents;
    int size = capture_read(running->capture, &stream, piece, &error);
    const cordon_result *result = capture_result(running->capture);
    if (size > 0)
        command_output_add(&running->output, stream, piece, (size_t)size);
    if (size >= 0 && !result)
        return;
    if (result) {
        running->status = cordon_result_status(result);
        running->was_stopped &= text_equal(cordon_result_text(result, "outcome"), "killed");
        running->was_denied = result_notes_add(result, running->was_stopped, &running->notes);
        shell_finish(&running->shell, result, &running->notes);
    } else {
        running->status = 125;
        buffer_add_format(&running->notes, "[cordon: %s]\n", error.message);
    }
    command_output_end(&running->output);
    release_process(running);
    if (running->waiter)
        answer(running);
}

/* Forgets the oldest of those that have ended. */
static int make_room(struct mcp_session *session, cordon_error *error)
{
    size_t live = 0;
    size_t ended = 0;
    for (struct running *running = session->commands, *next; running; running = next) {
        next = running->next;
        if (running->capture)
            live++;
        else if (++ended > MAX_ENDED)
            running_free(running);
    }
    if (live < MAX_RUNNING)
        return 0;
    return fail(error, CORDON_ERROR_LIMIT,
                "at most %d commands run at once: read_output lists them, and stop_command ends one", MAX_RUNNING);
}

struct running *commands_start(struct mcp_session *session, const struct shell_command *command, cordon_error *error)
{
    if (make_room(session, error) < 0)
        return NULL;
    AUTO_FREE char *start = text_format("%.200s", command->text);
    AUTO_FREE char *title = start ? text_printable(start) : NULL;
    struct running *running = title ? malloc(sizeof(*running)) : NULL;
    if (!running) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *running = (struct running){ session->commands,
                                 session,
                                 ++session->last_command_id,
                                 take_pointer(&title),
                                 command->is_background,
                                 .started_ms = clock_now_ms(),
                                 .watch = { .ready = on_ready, .owner = running },
                                 .wait_over = { .due = on_wait_over, .owner = running },
                                 .progress = { .due = on_progress, .owner = running } };
    session->commands = running;
    if (!(running->capture = shell_start(session, command, &running->shell, error))) {
        running_free(running);
        return NULL;
    }
    watch_set(&session->loop, &running->watch, capture_fd(running->capture), POLLIN);
    return running;
}

struct running *commands_find(const struct mcp_session *session, uint64_t id, cordon_error *error)
{
    for (struct running *running = session->commands; running; running = running->next)
        if (running->id == id)
            return running;
    error_set(error, CORDON_ERROR_NOT_FOUND, "no command has the id %" PRIu64 ": read_output with no id lists them",
              id);
    return NULL;
}

static void become_waiter(struct running *running, struct request *request, uint64_t wait_ms)
{
    struct loop *loop = &running->session->loop;
    running->waiter = request;
    request->cancelled = on_cancelled;
    request->owner = running;
    if (!running->capture) {
        answer(running);
        return;
    }
    running->last_progress_ms = clock_now_ms();
    if (wait_ms != WAIT_TO_THE_END)
        timer_start(loop, &running->wait_over, wait_ms);
    if (request->progress_token)
        timer_start(loop, &running->progress, PROGRESS_EVERY_MS);
}

static void answer_earlier_waiter(struct running *running)
{
    running->is_known |= running->waiter != NULL;
    if (running->waiter)
        answer(running);
}

void commands_wait(struct running *running, struct request *request, uint64_t wait_ms, bool from_start)
{
    answer_earlier_waiter(running);
    running->wants_all_output = from_start;
    running->is_stopping = false;
    become_waiter(running, request, wait_ms);
}

int commands_stop(struct running *running, struct request *request, cordon_error *error)
{
    int status = running->capture ? capture_kill(running->capture, error) : 0;
    if (status < 0)
        return status;
    answer_earlier_waiter(running);
    running->was_stopped |= running->capture != NULL;
    running->wants_all_output = false;
    running->is_stopping = true;
    become_waiter(running, request, STOP_WAIT_MS);
    return 0;
}

void commands_free_all(struct mcp_session *session)
{
    for (struct running *running = session->commands, *next; running; running = next) {
        next = running->next;
        running_free(running);
    }
}
