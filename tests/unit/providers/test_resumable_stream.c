#include "base/scope.h"
#include "os/file.h"
#include "providers/kubernetes/pod.h"
#include "providers/kubernetes/resumable_stream.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include <cmocka.h>

enum { SUBSTREAMS = 2, MAX_TURNS = 1000 * 1000 };

/* Two ends on one loop, and the sockets of those who use their substreams. */
struct fixture {
    struct loop loop;
    struct timer nudge;
    struct resumable_stream ends[2];
    int users[2][SUBSTREAMS];
};

static void do_nothing(void *owner)
{
    (void)owner;
}

static void turn(struct fixture *fixture)
{
    timer_start(&fixture->loop, &fixture->nudge, 0);
    assert_int_equal(loop_turn(&fixture->loop, NULL), 0);
}

static void make_pair(int *one, int *other)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    *one = pair[0];
    *other = pair[1];
}

/* Whatever was on its way over the last wire is lost. */
static void rewire(struct fixture *fixture)
{
    int wire[2];
    make_pair(&wire[0], &wire[1]);
    for (size_t i = 0; i < 2; i++)
        resumable_stream_attach(&fixture->ends[i], wire[i], dup(wire[i]));
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    fixture->nudge.due = do_nothing;
    for (size_t i = 0; i < 2; i++) {
        int substreams[SUBSTREAMS];
        for (size_t substream = 0; substream < SUBSTREAMS; substream++)
            make_pair(&substreams[substream], &fixture->users[i][substream]);
        resumable_stream_open(&fixture->ends[i], &fixture->loop, substreams, SUBSTREAMS);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < 2; i++) {
        resumable_stream_close(&fixture->ends[i]);
        for (size_t substream = 0; substream < SUBSTREAMS; substream++)
            close_fd(&fixture->users[i][substream]);
    }
    timer_stop(&fixture->nudge);
    loop_free(&fixture->loop);
    free(fixture);
    return 0;
}

struct flow {
    int from, to;
    size_t total, written, read;
    bool ended;
};

static uint8_t byte_at(size_t offset)
{
    return (uint8_t)(offset ^ offset >> 8 ^ offset >> 16);
}

static void feed(struct flow *flow)
{
    uint8_t bytes[30011];
    size_t size = flow->total - flow->written < sizeof(bytes) ? flow->total - flow->written : sizeof(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(flow->written + i);
    ssize_t taken = size ? write(flow->from, bytes, size) : shutdown(flow->from, SHUT_WR);
    flow->written += taken > 0 ? (size_t)taken : 0;
}

static void drain(struct flow *flow)
{
    uint8_t bytes[20011];
    ssize_t got = read(flow->to, bytes, sizeof(bytes));
    for (ssize_t i = 0; i < got; i++)
        if (bytes[i] != byte_at(flow->read++))
            fail_msg("the byte at %zu is wrong", flow->read - 1);
    flow->ended = got == 0;
}

static void every_byte_arrives_once_however_often_the_wire_breaks(void **state)
{
    struct fixture *fixture = *state;
    struct flow flows[2 * SUBSTREAMS];
    size_t ended = 0;
    size_t breaks = 0;
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        flows[i] =
            (struct flow){ fixture->users[i % 2][i / 2], fixture->users[1 - i % 2][i / 2], .total = (i + 1) * 700001 };
    for (size_t turns = 0, next_break = 0; ended < COUNT_OF(flows); turns++) {
        assert_true(turns < MAX_TURNS);
        if (turns == next_break) {
            rewire(fixture);
            next_break += 1 + breaks++ % 7;
        }
        turn(fixture);
        ended = 0;
        for (struct flow *flow = flows; flow < flows + COUNT_OF(flows); flow++) {
            feed(flow);
            drain(flow);
            ended += flow->ended;
        }
    }
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        assert_int_equal(flows[i].read, flows[i].total);
    assert_true(breaks > 20);
    for (size_t turns = 0;
         !resumable_stream_finished(&fixture->ends[0]) || !resumable_stream_finished(&fixture->ends[1]); turn(fixture))
        assert_true(turns++ < MAX_TURNS);
}

static void a_stalled_substream_is_bounded_and_holds_up_no_other(void **state)
{
    struct fixture *fixture = *state;
    struct flow stalled = { fixture->users[0][0], fixture->users[1][0], .total = SIZE_MAX };
    struct flow moving = { fixture->users[0][1], fixture->users[1][1], .total = 5 * (size_t)STREAM_WINDOW_BYTES };
    rewire(fixture);
    for (size_t turns = 0; !moving.ended; turn(fixture)) {
        assert_true(turns++ < MAX_TURNS);
        feed(&stalled);
        feed(&moving);
        drain(&moving);
    }
    assert_int_equal(moving.read, moving.total);
    assert_int_equal(fixture->ends[0].substreams[0].kept.size, STREAM_WINDOW_BYTES);
    assert_true(fixture->ends[1].substreams[0].inbox.size <= STREAM_WINDOW_BYTES);
}

static void add_frame(struct buffer *wire, uint16_t type, uint32_t substream, struct buffer *body)
{
    assert_int_equal(message_encode(&(struct message){ .type = type, .id = substream }, body, wire, NULL), 0);
    buffer_free(body);
}

static void add_hello(struct buffer *wire, uint32_t version, uint64_t received)
{
    struct buffer body = { 0 };
    buffer_put_u32(&body, version);
    for (size_t i = 0; i < SUBSTREAMS; i++)
        buffer_put_u64(&body, received);
    add_frame(wire, STREAM_HELLO, 0, &body);
}

/* Takes the bytes. */
static void assert_refused(struct fixture *fixture, struct buffer *bytes, const char *cause)
{
    struct resumable_stream *stream = &fixture->ends[0];
    AUTO_CLOSE int far = -1;
    int near;
    make_pair(&near, &far);
    stream->failure = (cordon_error){ 0 };
    resumable_stream_attach(stream, near, dup(near));
    for (size_t turns = 0; stream->attached; turn(fixture)) {
        assert_true(turns++ < MAX_TURNS);
        ssize_t taken = write(far, bytes->data, bytes->size);
        buffer_drop_front(bytes, taken > 0 ? (size_t)taken : 0);
    }
    assert_non_null(strstr(stream->failure.message, cause));
    buffer_free(bytes);
}

static void a_peer_that_lies_or_floods_is_cut_off(void **state)
{
    static const char piece[32 << 10];
    struct buffer wire = { 0 };
    struct buffer body = { 0 };
    buffer_add_text(&wire, "error: this is no frame at all\n");
    assert_refused(*state, &wire, "malformed");
    add_hello(&wire, POD_VERSION + 1, 0);
    assert_refused(*state, &wire, "build the image again");
    add_hello(&wire, POD_VERSION, 1); /* more than was ever sent */
    assert_refused(*state, &wire, "malformed");

    add_hello(&wire, POD_VERSION, 0);
    buffer_put_u64(&body, 1);
    add_frame(&wire, STREAM_ACK, 0, &body);
    assert_refused(*state, &wire, "malformed");

    add_hello(&wire, POD_VERSION, 0);
    add_frame(&wire, STREAM_END, SUBSTREAMS, &body);
    assert_refused(*state, &wire, "malformed");

    add_hello(&wire, POD_VERSION, 0);
    while (wire.size < 8 * (size_t)STREAM_WINDOW_BYTES) {
        buffer_add(&body, piece, sizeof(piece));
        add_frame(&wire, STREAM_DATA, 0, &body);
    }
    assert_refused(*state, &wire, "malformed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_byte_arrives_once_however_often_the_wire_breaks, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stalled_substream_is_bounded_and_holds_up_no_other, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_peer_that_lies_or_floods_is_cut_off, set_up, tear_down),
    };
    (void)signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
