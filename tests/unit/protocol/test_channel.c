#include "base/scope.h"
#include "protocol/channel.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include <cmocka.h>

enum { TIMEOUT_MS = 30 * 1000, MESSAGE_COUNT = 200 };

struct receiver {
    uint32_t received;
    int code;
    bool done;
};

/* Message N has N % 3 descriptors, and N kilobytes of the byte N. */
static int check_message(void *owner, struct message *message, cordon_error *error)
{
    struct receiver *receiver = owner;
    (void)error;
    assert_int_equal(message->id, receiver->received++);
    assert_int_equal(message->fd_count, message->id % 3);
    for (size_t i = 0; i < message->fd_count; i++)
        assert_int_equal(fcntl(message->fds[i], F_GETFD), FD_CLOEXEC);
    for (size_t i = 0; i < (size_t)message->id * 1000; i++)
        assert_int_equal(cursor_u8(&message->body), (uint8_t)message->id);
    receiver->done = receiver->received == MESSAGE_COUNT;
    return 0;
}

static void note_break(void *owner, const cordon_error *cause)
{
    struct receiver *receiver = owner;
    receiver->code = cause->code;
    receiver->done = true;
}

static const struct channel_handler handler = { .message = check_message, .broken = note_break };

static void messages_and_descriptors_arrive_whole_and_in_order_through_a_backlog(void **state)
{
    AUTO(loop_free) struct loop loop = { 0 };
    struct receiver receiver = { 0 };
    int ends[2];
    (void)state;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct channel *near = channel_open(&loop, ends[0], &handler, &receiver, NULL);
    struct channel *far = channel_open(&loop, ends[1], &handler, &receiver, NULL);
    for (uint32_t id = 0; id < MESSAGE_COUNT; id++) {
        AUTO(buffer_free) struct buffer body = { 0 };
        struct message message = { .id = id };
        memset(buffer_reserve(&body, (size_t)id * 1000), (int)id, (size_t)id * 1000);
        buffer_commit(&body, (size_t)id * 1000);
        while (message.fd_count < id % 3)
            message_add_fd(&message, open("/dev/null", O_RDONLY | O_CLOEXEC));
        channel_send(near, &message, &body);
    }
    assert_true(channel_backlog_bytes(near) > 0);
    assert_int_equal(loop_until(&loop, &receiver.done, TIMEOUT_MS, NULL), 0);
    assert_int_equal(receiver.received, MESSAGE_COUNT);
    assert_int_equal(receiver.code, CORDON_OK);
    channel_close(near);
    channel_close(far);
}

static int code_after(const char header[MESSAGE_HEADER_BYTES])
{
    AUTO(loop_free) struct loop loop = { 0 };
    struct receiver receiver = { 0 };
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct channel *channel = channel_open(&loop, ends[0], &handler, &receiver, NULL);
    assert_int_equal(write(ends[1], header, MESSAGE_HEADER_BYTES), MESSAGE_HEADER_BYTES);
    close(ends[1]);
    assert_int_equal(loop_until(&loop, &receiver.done, TIMEOUT_MS, NULL), 0);
    assert_int_equal(receiver.received, 0);
    channel_close(channel);
    return receiver.code;
}

static void a_frame_that_is_too_large_cut_short_or_without_its_descriptors_is_never_delivered(void **state)
{
    (void)state;
    assert_int_equal(code_after("\xff\xff\xff\xff\0\0\0\0\0\0\0\0"), CORDON_ERROR_PROTOCOL);
    assert_int_equal(code_after("\0\0\0\0\0\0\0\0\0\0\0\x01"), CORDON_ERROR_PROTOCOL);
    assert_int_equal(code_after("\0\0\0\0\0\0\0\0\0\0\0\xff"), CORDON_ERROR_PROTOCOL);
    assert_int_equal(code_after("\0\0\0\x01\0\0\0\0\0\0\0\0"), CORDON_ERROR_GONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_and_descriptors_arrive_whole_and_in_order_through_a_backlog),
        cmocka_unit_test(a_frame_that_is_too_large_cut_short_or_without_its_descriptors_is_never_delivered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
