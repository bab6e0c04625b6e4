/* Two tunnels on one loop, or one tunnel and a wire that the test writes by hand. */
#include "base/scope.h"
#include "os/file.h"
#include "protocol/channel.h"
#include "protocol/guest.h"
#include "protocol/tunnel.h"
#include "protocol/tunnel_streams.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#undef fail
#include <cmocka.h>

enum { MAX_HEARD = 16 };

struct side {
    struct tunnel *tunnel;
    struct channel *channel;
    struct message heard[MAX_HEARD];
    size_t count, last_size;
    bool closed;
};

struct fixture {
    struct loop loop;
    struct side near, far;
    int wire; /* in place of the far side */
};

static int on_message(void *owner, struct message *message, cordon_error *error)
{
    struct side *side = owner;
    (void)error;
    side->last_size = message->body.left;
    struct message *place = &side->heard[side->count++ % MAX_HEARD];
    message_close_fds(place);
    *place = *message;
    message->fd_count = 0;
    return 0;
}

static void on_broken(void *owner, const cordon_error *cause)
{
    (void)cause;
    ((struct side *)owner)->closed = true;
}

static void open_side(struct fixture *fixture, struct side *side, int read_fd, int write_fd)
{
    static const struct channel_handler handler = { .message = on_message, .broken = on_broken };
    int local = -1;
    side->tunnel = tunnel_open(&fixture->loop, read_fd, write_fd, &local, NULL);
    assert_non_null(side->tunnel);
    side->channel = channel_open(&fixture->loop, local, &handler, side, NULL);
}

static void close_side(struct side *side)
{
    channel_close(side->channel);
    tunnel_close(side->tunnel);
    for (size_t i = 0; i < MAX_HEARD; i++)
        message_close_fds(&side->heard[i]);
}

/* Blocking pipes are the least convenient wire. */
static int join_by_pipes(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    int there[2];
    int back[2];
    if (!fixture || pipe(there) < 0 || pipe(back) < 0)
        return -1;
    fixture->wire = -1;
    open_side(fixture, &fixture->near, back[0], there[1]);
    open_side(fixture, &fixture->far, there[0], back[1]);
    return 0;
}

static int join_to_test(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    int pair[2];
    if (!fixture || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) < 0)
        return -1;
    fixture->wire = pair[1];
    open_side(fixture, &fixture->near, pair[0], pair[0]);
    return 0;
}

static int part(void **state)
{
    struct fixture *fixture = *state;
    close_side(&fixture->near);
    close_side(&fixture->far);
    close_fd(&fixture->wire);
    bool clean = !fixture->loop.watches && !fixture->loop.timers;
    loop_free(&fixture->loop);
    free(fixture);
    return clean ? 0 : -1;
}

static bool loop_would_wake(const struct loop *loop)
{
    for (const struct watch *watch = loop->watches; watch; watch = watch->next)
        if (poll(&(struct pollfd){ .fd = watch->fd, .events = watch->events }, 1, 0) > 0)
            return true;
    return loop->timers != NULL;
}

/* Every test relies on this, so each also shows that a tunnel with nothing to do comes to rest. */
static void run(struct fixture *fixture)
{
    for (int turns = 0; loop_would_wake(&fixture->loop); turns++) {
        assert_true(turns < 100000);
        assert_int_equal(loop_turn(&fixture->loop, NULL), 0);
    }
}

/* Returns the far side's stand-in, made not to block. */
static int pass(struct fixture *fixture, uint32_t id, int fd)
{
    struct message message = { .type = COMMAND_START, .id = id };
    message_add_fd(&message, fd);
    channel_send(fixture->near.channel, &message, NULL);
    run(fixture);
    int stand_in = message_take_fd(&fixture->far.heard[(fixture->far.count - 1) % MAX_HEARD], 0);
    assert_int_equal(set_nonblocking(stand_in), 0);
    return stand_in;
}

/* As a command's stdout: ends[1] is written on the far side, and ends[0] read on the near one. */
static void pass_output(struct fixture *fixture, uint32_t id, int ends[2])
{
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(set_nonblocking(ends[0]), 0);
    ends[1] = pass(fixture, id, ends[1]);
}

static size_t write_pattern(int fd, size_t offset)
{
    char bytes[30000];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (char)((offset + i) % 251);
    ssize_t written = write(fd, bytes, sizeof(bytes));
    return written < 0 ? 0 : (size_t)written;
}

static size_t read_pattern(int fd, size_t offset)
{
    unsigned char bytes[20000];
    ssize_t got = read(fd, bytes, sizeof(bytes));
    bool same = true;
    for (ssize_t i = 0; i < got; i++)
        same &= bytes[i] == (offset + (size_t)i) % 251;
    assert_true(same);
    return got < 0 ? 0 : (size_t)got;
}

static size_t fill(struct fixture *fixture, int fd)
{
    size_t total = 0;
    for (size_t written; (written = write_pattern(fd, total)); run(fixture)) {
        total += written;
        assert_true(total < 4 << 20);
    }
    return total;
}

static size_t drain(struct fixture *fixture, int fd)
{
    size_t total = 0;
    for (size_t got; (got = read_pattern(fd, total)); run(fixture))
        total += got;
    return total;
}

static void assert_reads(int fd, const char *expected)
{
    char text[64] = { 0 };
    assert_int_equal(read(fd, text, sizeof(text) - 1), strlen(expected));
    assert_string_equal(text, expected);
}

static void tell_end(struct side *side, uint32_t id)
{
    channel_send(side->channel, &(struct message){ .type = COMMAND_ENDED, .id = id, .flags = MESSAGE_AFTER_STREAMS },
                 NULL);
}

static void the_largest_messages_cross_both_ways_at_once(void **state)
{
    struct fixture *fixture = *state;
    AUTO(buffer_free) struct buffer body = { 0 };
    memset(buffer_reserve(&body, MESSAGE_MAX_BYTES), 'x', MESSAGE_MAX_BYTES);
    buffer_commit(&body, MESSAGE_MAX_BYTES);
    channel_post(fixture->near.channel, GUEST_SETUP, 7, &body);
    channel_post(fixture->far.channel, GUEST_READY, 8, &body);
    run(fixture);
    assert_int_equal(fixture->far.heard[0].id, 7);
    assert_int_equal(fixture->near.heard[0].type, GUEST_READY);
    assert_int_equal(fixture->far.last_size, MESSAGE_MAX_BYTES);
    assert_int_equal(fixture->near.last_size, MESSAGE_MAX_BYTES);
}

static void bulk_data_is_exact_and_ends(void **state)
{
    struct fixture *fixture = *state;
    int ends[2];
    pass_output(fixture, 1, ends);
    size_t sent = 0;
    for (size_t got = 0; got < sent || sent < 12 << 20; run(fixture)) {
        got += read_pattern(ends[0], got);
        if (sent < 12 << 20)
            sent += write_pattern(ends[1], sent);
    }
    close(ends[1]);
    run(fixture);
    assert_reads(ends[0], "");
    close(ends[0]);
}

static void a_file_arrives_as_a_pipe_with_its_access_mode(void **state)
{
    struct fixture *fixture = *state;
    char path[] = "/tmp/cordon-tunnel-XXXXXX";
    AUTO_CLOSE int file = mkstemp(path);
    assert_int_equal(write_all(file, "text", 4), 0);
    AUTO_CLOSE int stand_in = pass(fixture, 1, open(path, O_RDONLY));
    unlink(path);
    struct stat status;
    assert_int_equal(fstat(stand_in, &status), 0);
    assert_true(S_ISFIFO(status.st_mode));
    assert_int_equal(fcntl(stand_in, F_GETFL) & O_ACCMODE, O_RDONLY);
    assert_reads(stand_in, "text");
    assert_reads(stand_in, "");
}

static void a_stalled_stream_holds_up_nothing_else_and_keeps_its_flags(void **state)
{
    struct fixture *fixture = *state;
    int stalled[2];
    int other[2];
    assert_int_equal(pipe(stalled), 0);
    AUTO_CLOSE int shared = dup(stalled[1]);
    stalled[1] = pass(fixture, 1, stalled[1]);
    size_t total = fill(fixture, stalled[1]);
    tell_end(&fixture->far, 1);
    pass_output(fixture, 2, other);
    assert_int_equal(write_all(other[1], "free", 4), 0);
    tell_end(&fixture->far, 2);
    run(fixture);
    assert_reads(other[0], "free");
    assert_int_equal(fixture->near.count, 1);
    assert_int_equal(fixture->near.heard[0].id, 2);
    assert_false(fcntl(shared, F_GETFL) & O_NONBLOCK);
    set_nonblocking(stalled[0]);
    assert_int_equal(drain(fixture, stalled[0]), total);
    assert_int_equal(fixture->near.count, 2);
    for (int i = 0; i < 2; i++) {
        close(stalled[i]);
        close(other[i]);
    }
}

static void an_end_is_told_after_the_output_even_when_the_sender_leaves(void **state)
{
    struct fixture *fixture = *state;
    int ends[2];
    pass_output(fixture, 1, ends);
    size_t total = fill(fixture, ends[1]);
    tell_end(&fixture->far, 1);
    channel_post(fixture->far.channel, COMMAND_DRAINED, 1, NULL);
    channel_close(take_pointer(&fixture->far.channel));
    run(fixture);
    assert_false(tunnel_finished(fixture->far.tunnel));
    size_t got = 0;
    while (fixture->near.count == 0) {
        got += read_pattern(ends[0], got);
        run(fixture);
    }
    int in_pipe = 0;
    assert_int_equal(ioctl(ends[0], FIONREAD, &in_pipe), 0);
    assert_int_equal(got + (size_t)in_pipe, total);
    assert_int_equal(fixture->near.heard[0].type, COMMAND_ENDED);
    assert_int_equal(fixture->near.heard[1].type, COMMAND_DRAINED);
    assert_true(fixture->near.closed && tunnel_finished(fixture->near.tunnel) && tunnel_finished(fixture->far.tunnel));
    assert_null(tunnel_failure(fixture->near.tunnel));
    close(ends[0]);
    close(ends[1]);
}

static void a_reader_that_quits_breaks_the_far_pipe_and_frees_what_waited(void **state)
{
    struct fixture *fixture = *state;
    int ends[2];
    pass_output(fixture, 1, ends);
    fill(fixture, ends[1]);
    tell_end(&fixture->far, 1);
    close(ends[0]);
    run(fixture);
    assert_int_equal(write(ends[1], "x", 1), -1);
    assert_int_equal(errno, EPIPE);
    assert_int_equal(fixture->near.count, 1);
    close(ends[1]);
}

static void a_reader_that_lags_too_long_is_cut_off(void **state)
{
    struct fixture *fixture = *state;
    int ends[2];
    pass_output(fixture, 1, ends);
    fill(fixture, ends[1]);
    tell_end(&fixture->far, 1);
    tunnel_set_drain_timeout(fixture->near.tunnel, RANGE_COMMAND, 2, 0);
    run(fixture);
    assert_int_equal(fixture->near.count, 0);
    tunnel_set_drain_timeout(fixture->near.tunnel, RANGE_COMMAND, 1, 0);
    run(fixture);
    assert_int_equal(fixture->near.count, 1);
    close(ends[0]);
    close(ends[1]);
}

static void a_half_closed_socket_still_carries_the_answer(void **state)
{
    struct fixture *fixture = *state;
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    int stand_in = pass(fixture, 1, pair[1]);
    assert_int_equal(write_all(pair[0], "ask", 3), 0);
    shutdown(pair[0], SHUT_WR);
    run(fixture);
    assert_reads(stand_in, "ask");
    assert_reads(stand_in, "");
    assert_int_equal(write_all(stand_in, "answer", 6), 0);
    close(stand_in);
    run(fixture);
    assert_reads(pair[0], "answer");
    assert_reads(pair[0], "");
    close(pair[0]);
}

static void a_terminal_gives_all_its_output_and_then_ends(void **state)
{
    struct fixture *fixture = *state;
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    char name[64];
    assert_true(master >= 0 && unlockpt(master) == 0 && ptsname_r(master, name, sizeof(name)) == 0);
    int terminal = open(name, O_RDWR | O_NOCTTY | O_NONBLOCK);
    struct termios modes;
    assert_int_equal(tcgetattr(terminal, &modes), 0);
    cfmakeraw(&modes);
    assert_int_equal(tcsetattr(terminal, TCSANOW, &modes), 0);
    AUTO_CLOSE int stand_in = pass(fixture, 1, master);
    assert_int_equal(write_all(stand_in, "keys", 4), 0);
    run(fixture);
    assert_reads(terminal, "keys");
    size_t total = write_pattern(terminal, 0);
    assert_true(total > 4096); /* more than the master admits to holding */
    close(terminal);
    tell_end(&fixture->near, 1);
    while (fixture->far.count < 2)
        assert_int_equal(loop_turn(&fixture->loop, NULL), 0);
    assert_int_equal(read_pattern(stand_in, 0), total);
    run(fixture);
    assert_reads(stand_in, "");
}

static void put_frame(struct buffer *wire, struct message frame, const void *body, size_t size)
{
    frame.body = cursor_over(body, size);
    assert_int_equal(message_encode(&frame, NULL, wire, NULL), 0);
}

static void put_open(struct buffer *wire, uint32_t number, uint8_t access)
{
    put_frame(wire, (struct message){ .type = TUNNEL_OPEN, .id = number }, &access, 1);
}

/* Returns how much the tunnel took. */
static size_t feed(struct fixture *fixture, struct buffer *wire)
{
    size_t offset = 0;
    for (ssize_t written; (written = write(fixture->wire, wire->data + offset, wire->size - offset)) > 0; run(fixture))
        offset += (size_t)written;
    buffer_free(wire);
    return offset;
}

static void assert_gives_up(struct fixture *fixture, struct buffer *wire, const char *reason)
{
    feed(fixture, wire);
    assert_true(fixture->near.closed);
    assert_non_null(strstr(tunnel_failure(fixture->near.tunnel)->message, reason));
}

static void text_on_the_wire_is_refused(void **state)
{
    struct buffer wire = { 0 };
    buffer_add_text(&wire, "Welcome to this host!\n");
    assert_gives_up(*state, &wire, "over the limits");
}

static void data_beyond_the_credit_is_refused(void **state)
{
    static const char data[STREAM_FIRST_WINDOW_BYTES + 1];
    struct buffer wire = { 0 };
    put_open(&wire, 1, STREAM_READABLE);
    put_frame(&wire, (struct message){ .type = TUNNEL_DATA, .id = 1 }, data, sizeof(data));
    assert_gives_up(*state, &wire, "more than it had room for");
}

static void a_number_in_use_is_refused(void **state)
{
    struct buffer wire = { 0 };
    put_open(&wire, 1, STREAM_READABLE);
    put_open(&wire, 1, STREAM_READABLE);
    assert_gives_up(*state, &wire, "opened wrongly");
}

static void streams_without_a_message_are_refused(void **state)
{
    struct buffer wire = { 0 };
    for (uint32_t number = 0; number <= MESSAGE_MAX_FDS; number++)
        put_open(&wire, number, STREAM_WRITABLE);
    assert_gives_up(*state, &wire, "not the tunnel's");
}

static void a_message_without_its_streams_is_refused(void **state)
{
    struct buffer wire = { 0 };
    put_frame(&wire, (struct message){ .type = COMMAND_STARTED, .fd_count = 1 }, NULL, 0);
    assert_gives_up(*state, &wire, "wrong number of streams");
}

static void messages_cannot_pile_up_behind_a_stalled_stream(void **state)
{
    static const char data[STREAM_FIRST_WINDOW_BYTES / 2];
    struct fixture *fixture = *state;
    struct buffer wire = { 0 };
    put_open(&wire, 1, STREAM_READABLE);
    put_frame(&wire, (struct message){ .type = COMMAND_STARTED, .fd_count = 1 }, NULL, 0);
    /* A pipe holds 16 pages. */
    for (size_t sent = 0; sent <= 16 * (size_t)sysconf(_SC_PAGESIZE); sent += sizeof(data)) {
        put_frame(&wire, (struct message){ .type = TUNNEL_DATA, .id = 1 }, data, sizeof(data));
        feed(fixture, &wire);
    }
    for (int i = 0; i < 2000; i++)
        put_frame(&wire, (struct message){ .type = COMMAND_ENDED, .flags = MESSAGE_AFTER_STREAMS }, NULL, 0);
    assert_gives_up(fixture, &wire, "too many messages");
}

static void a_flood_waits_for_an_owner_that_is_not_reading(void **state)
{
    enum { COUNT = 200000 };
    struct fixture *fixture = *state;
    struct buffer wire = { 0 };
    for (int i = 0; i < COUNT; i++)
        put_frame(&wire, (struct message){ .type = COMMAND_STOPPED }, NULL, 0);
    channel_pause(fixture->near.channel, true);
    size_t taken = feed(fixture, &wire);
    assert_true(taken < (size_t)COUNT * MESSAGE_HEADER_BYTES / 2);
    close_fd(&fixture->wire);
    channel_pause(fixture->near.channel, false);
    run(fixture);
    assert_int_equal(fixture->near.count, taken / MESSAGE_HEADER_BYTES);
    assert_true(fixture->near.closed);
}

static void streams_beyond_the_limit_arrive_closed(void **state)
{
    struct fixture *fixture = *state;
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = 3 * (rlim_t)STREAMS_MAX_ACCEPTED;
    if (setrlimit(RLIMIT_NOFILE, &files) < 0)
        skip(); /* too few descriptors to reach the limit */
    int kept[STREAMS_MAX_ACCEPTED + 1];
    for (uint32_t number = 0; number < COUNT_OF(kept); number++) {
        struct buffer wire = { 0 };
        put_open(&wire, number, STREAM_WRITABLE);
        put_frame(&wire, (struct message){ .type = COMMAND_STARTED, .fd_count = 1 }, NULL, 0);
        assert_int_equal(write_all(fixture->wire, wire.data, wire.size), 0);
        buffer_free(&wire);
        while (fixture->near.count <= number)
            assert_int_equal(loop_turn(&fixture->loop, NULL), 0);
        kept[number] = message_take_fd(&fixture->near.heard[number % MAX_HEARD], 0);
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        assert_int_equal(write(kept[i], "x", 1), i < STREAMS_MAX_ACCEPTED ? 1 : -1);
        close(kept[i]);
    }
}

#define PAIRED(test) cmocka_unit_test_setup_teardown(test, join_by_pipes, part)
#define BY_HAND(test) cmocka_unit_test_setup_teardown(test, join_to_test, part)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIRED(the_largest_messages_cross_both_ways_at_once),
        PAIRED(bulk_data_is_exact_and_ends),
        PAIRED(a_file_arrives_as_a_pipe_with_its_access_mode),
        PAIRED(a_stalled_stream_holds_up_nothing_else_and_keeps_its_flags),
        PAIRED(an_end_is_told_after_the_output_even_when_the_sender_leaves),
        PAIRED(a_reader_that_quits_breaks_the_far_pipe_and_frees_what_waited),
        PAIRED(a_reader_that_lags_too_long_is_cut_off),
        PAIRED(a_half_closed_socket_still_carries_the_answer),
        PAIRED(a_terminal_gives_all_its_output_and_then_ends),
        BY_HAND(text_on_the_wire_is_refused),
        BY_HAND(data_beyond_the_credit_is_refused),
        BY_HAND(a_number_in_use_is_refused),
        BY_HAND(streams_without_a_message_are_refused),
        BY_HAND(a_message_without_its_streams_is_refused),
        BY_HAND(messages_cannot_pile_up_behind_a_stalled_stream),
        BY_HAND(a_flood_waits_for_an_owner_that_is_not_reading),
        BY_HAND(streams_beyond_the_limit_arrive_closed),
    };
    (void)signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
