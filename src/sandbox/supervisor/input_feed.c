#include "sandbox/supervisor/input_feed.h"

#include "base/scope.h"
#include "sandbox/supervisor/detached.h"

#include <fcntl.h>
#include <inttypes.h>

enum { END_OF_TEXT = 4 }; /* Ctrl-D */

void input_feed_stop(struct input_feed *feed)
{
    watch_stop(&feed->watch);
    close_fd(&feed->fd);
    buffer_free(&feed->bytes);
}

static void on_room(void *owner, short revents)
{
    struct connection *connection = owner;
    struct input_feed *feed = &connection->feed;
    cordon_error cause;
    (void)revents;
    ssize_t written = feed->bytes.size ? write(feed->fd, feed->bytes.data, feed->bytes.size) : 0;
    if (written < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (written >= 0 && (size_t)written < feed->bytes.size) {
        buffer_drop_front(&feed->bytes, (size_t)written);
        return;
    }
    input_feed_stop(feed);
    error_set(&cause, CORDON_ERROR_CONFLICT, "the command has closed its input");
    if (written < 0)
        connection_fail(connection, &cause);
    else
        connection_done(connection, NULL);
}

static int check_input(const struct exec *exec, cordon_error *error)
{
    if (exec->detached && exec->detached->input >= 0)
        return 0;
    return fail(error, CORDON_ERROR_CONFLICT,
                "exec %" PRIu64
                " takes no input: that was closed, or it was not detached with keep_stdin or a terminal",
                exec->number);
}

/* The feed has a descriptor of its own, so that input which is closed meanwhile still gets these bytes first. */
int input_feed_start(struct connection *connection, struct exec *exec, struct cursor *bytes, cordon_error *error)
{
    struct input_feed *feed = &connection->feed;
    int status = check_input(exec, error);
    if (status < 0)
        return status;
    *feed = (struct input_feed){
        .fd = fcntl(exec->detached->input, F_DUPFD_CLOEXEC, 0),
        .watch = { .ready = on_room, .owner = connection },
    };
    buffer_add(&feed->bytes, bytes->at, bytes->left);
    if (feed->fd < 0 || feed->bytes.failed) {
        status = fail_errno(error, "pass the input on");
        input_feed_stop(feed);
        return status;
    }
    watch_set(&connection->supervisor->loop, &feed->watch, feed->fd, POLLOUT);
    return 0;
}

int input_feed_close(struct connection *connection, struct exec *exec, cordon_error *error)
{
    static const char end_of_text = END_OF_TEXT;
    struct cursor key = cursor_over(&end_of_text, 1);
    if (!exec->detached)
        return check_input(exec, error);
    if (exec->detached->input_is_terminal)
        return input_feed_start(connection, exec, &key, error);
    close_fd(&exec->detached->input);
    connection_done(connection, NULL);
    return 0;
}
