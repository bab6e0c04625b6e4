/* u8 how the owner behaves | what the far end puts on the wire. The owner has passed a descriptor of each kind. What
 * the tunnel writes must be whole frames, it must end once all have closed, and it must leave no descriptor. */
#include "fuzz.h"

#include "protocol/guest.h"
#include "protocol/tunnel.h"
#include "protocol/tunnel_streams.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { MAX_BYTES = 64 << 10, MAX_HELD = 24, MAX_FRAMES = 128, MAX_LAST_TURNS = 2000 };
enum manner {
    READS_STREAMS = 1,
    WRITES_STREAMS = 2,
    KEEPS_STREAMS = 4,
    ECHOES = 8,
    CUTS_OFF_AT_ONCE = 16,
    FLOODS = 32
};

struct fixture {
    struct loop loop;
    struct timer tick;
    struct tunnel *tunnel;
    int wire, local;
    int held[MAX_HELD];
    size_t held_count;
    struct buffer said, storage;
    unsigned manner;
};

static void on_tick(void *owner)
{
    (void)owner;
}

static void hold(struct fixture *fixture, int fd)
{
    if (fixture->held_count < MAX_HELD && fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
        fixture->held[fixture->held_count++] = fd;
    else
        close(fd);
}

static void pass_descriptors(struct fixture *fixture)
{
    int in[2];
    int out[2];
    int both[2];
    REQUIRE(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, both) == 0);
    fcntl(out[0], F_SETPIPE_SZ, 4096);
    struct message start = { .type = COMMAND_START, .id = 1, .fd_count = 3, .fds = { in[0], out[1], both[0] } };
    REQUIRE(message_send(fixture->local, &start, NULL, 0, NULL) == 0);
    hold(fixture, in[1]);
    hold(fixture, out[0]);
    hold(fixture, both[1]);
}

static void take_messages(struct fixture *fixture)
{
    struct message message;
    while (poll(&(struct pollfd){ .fd = fixture->local, .events = POLLIN }, 1, 0) > 0) {
        if (message_receive(fixture->local, &message, &fixture->storage, 0, NULL) < 0) {
            close_fd(&fixture->local);
            return;
        }
        REQUIRE((message.type & RANGE_MASK) != RANGE_TUNNEL);
        for (size_t i = 0; i < message.fd_count && fixture->manner & KEEPS_STREAMS; i++)
            hold(fixture, message_take_fd(&message, i));
        if (fixture->manner & KEEPS_STREAMS)
            message.fd_count = 0;
        if (fixture->manner & ECHOES)
            message_send(fixture->local, &message, NULL, 0, NULL);
        message_close_fds(&message);
    }
}

static void turn(struct fixture *fixture)
{
    static char bytes[16 << 10];
    timer_start(&fixture->loop, &fixture->tick, 0);
    REQUIRE(loop_turn(&fixture->loop, NULL) == 0);
    take_messages(fixture);
    for (size_t i = 0; i < fixture->held_count; i++) {
        if (fixture->manner & READS_STREAMS)
            (void)!read(fixture->held[i], bytes, sizeof(bytes));
        if (fixture->manner & WRITES_STREAMS)
            (void)!write(fixture->held[i], bytes, fixture->manner & FLOODS ? sizeof(bytes) : 1);
    }
    for (ssize_t got; (got = recv(fixture->wire, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0;)
        buffer_add(&fixture->said, bytes, (size_t)got);
}

/* A frame at a time, as far as the input has any. A body of TUNNEL_DATA grows by 64 bytes for each unit of the frame's
 * flags, so that a short input can fill a window. */
static void feed(struct fixture *fixture, struct cursor input)
{
    static const char padding[64 * UINT8_MAX];
    for (int frames = 0; input.left && frames < MAX_FRAMES; frames++) {
        AUTO(buffer_free) struct buffer bytes = { 0 };
        struct message frame;
        int size = input.left < MESSAGE_HEADER_BYTES ? -1 : message_decode_header(input.at, &frame, NULL);
        if (size < 0 || (size_t)size > input.left - MESSAGE_HEADER_BYTES) {
            buffer_add(&bytes, input.at, input.left);
            input.left = 0;
        } else {
            AUTO(buffer_free) struct buffer body = { 0 };
            cursor_bytes(&input, MESSAGE_HEADER_BYTES);
            buffer_add(&body, cursor_bytes(&input, (size_t)size), (size_t)size);
            buffer_add(&body, padding, frame.type == TUNNEL_DATA ? 64 * (size_t)frame.flags : 0);
            message_encode(&frame, &body, &bytes, NULL);
        }
        send(fixture->wire, bytes.data, bytes.size, MSG_DONTWAIT);
        turn(fixture);
    }
}

static void check_frames(const struct buffer *said)
{
    struct cursor bytes = cursor_over(said->data, said->size);
    for (const void *header; (header = cursor_bytes(&bytes, MESSAGE_HEADER_BYTES));) {
        struct message frame;
        int size = message_decode_header(header, &frame, NULL);
        REQUIRE(size >= 0);
        REQUIRE((frame.type & RANGE_MASK) != RANGE_TUNNEL || (frame.type >= TUNNEL_OPEN && frame.type <= TUNNEL_QUIT));
        cursor_bytes(&bytes, (size_t)size);
    }
}

void fuzz_tunnel(struct cursor input)
{
    struct fixture fixture = { .tick = { .due = on_tick }, .manner = cursor_u8(&input) };
    if (input.left > MAX_BYTES)
        return;
    uint64_t open_before = fuzz_open_descriptors();
    int wire[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, wire) == 0);
    fixture.wire = wire[1];
    REQUIRE((fixture.tunnel = tunnel_open(&fixture.loop, wire[0], wire[0], &fixture.local, NULL)));
    pass_descriptors(&fixture);
    turn(&fixture);
    turn(&fixture);
    feed(&fixture, input);
    if (fixture.manner & CUTS_OFF_AT_ONCE)
        tunnel_set_drain_timeout(fixture.tunnel, RANGE_COMMAND, 1, 0);
    turn(&fixture);
    shutdown(fixture.wire, SHUT_WR);
    for (int turns = 0; !tunnel_finished(fixture.tunnel); turns++) {
        REQUIRE(turns < MAX_LAST_TURNS);
        turn(&fixture);
        while (fixture.held_count)
            close(fixture.held[--fixture.held_count]);
    }
    if (tunnel_failure(fixture.tunnel))
        fuzz_check_error(tunnel_failure(fixture.tunnel));
    check_frames(&fixture.said);
    tunnel_close(fixture.tunnel);
    REQUIRE(!fixture.loop.watches && !fixture.loop.timers);
    loop_free(&fixture.loop);
    buffer_free(&fixture.said);
    buffer_free(&fixture.storage);
    while (fixture.held_count)
        close(fixture.held[--fixture.held_count]);
    close_fd(&fixture.local);
    close(fixture.wire);
    REQUIRE(fuzz_open_descriptors() == open_before);
}
