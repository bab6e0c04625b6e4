/* The gate against a guest that the test plays, over a local socket and through a tunnel. Servers are on loopback. */
#include "base/scope.h"
#include "base/text.h"
#include "network/gate.h"
#include "protocol/gate.h"
#include "protocol/tunnel.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

enum { WAIT_MS = 30 * 1000, BULK_BYTES = 8 << 20 };

struct fixture {
    struct loop loop;
    cordon_policy policy;
    struct gate *gate;
    struct tunnel *tunnels[2];
    struct channel *keeper, *guest;
    int server;
    uint16_t port;
    bool answered, denied, broken;
    uint32_t answer;
    struct verdict denial;
    unsigned questions;
};

static void on_denied(void *owner, const struct verdict *verdict)
{
    struct fixture *fixture = owner;
    fixture->denied = true;
    fixture->denial = *verdict;
}

static void on_warned(void *owner, const char *text)
{
    (void)owner;
    (void)text;
}

static void on_asked(void *owner, const struct verdict *verdict)
{
    (void)verdict;
    ((struct fixture *)owner)->questions++;
}

static int on_keeper_message(void *owner, struct message *message, cordon_error *error)
{
    return gate_handle(((struct fixture *)owner)->gate, message, error);
}

static int on_guest_message(void *owner, struct message *message, cordon_error *error)
{
    struct fixture *fixture = owner;
    (void)error;
    fixture->answered = message->type == GATE_ANSWER || message->type == GATE_REACHED;
    fixture->answer = fixture->answered ? cursor_u32(&message->body) : 0;
    return 0;
}

static void on_broken(void *owner, const cordon_error *cause)
{
    ((struct fixture *)owner)->broken = cause->code == CORDON_ERROR_PROTOCOL;
}

static void open_server(struct fixture *fixture)
{
    union socket_address address;
    socklen_t size = endpoint_to_socket(&(struct endpoint){ .address = address_loopback_ipv4 }, &address);
    fixture->server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(fixture->server, &address.any, size), 0);
    assert_int_equal(listen(fixture->server, 64), 0);
    assert_int_equal(getsockname(fixture->server, &address.any, &size), 0);
    fixture->port = ntohs(address.ipv4.sin_port);
}

static int open_fixture(void **state, bool tunnelled, bool asks)
{
    static const struct gate_listener listener = { .denied = on_denied, .warned = on_warned, .asked = on_asked };
    static const struct channel_handler keeper = { .message = on_keeper_message, .broken = on_broken };
    static const struct channel_handler guest = { .message = on_guest_message, .broken = on_broken };
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    int ends[2];
    open_server(fixture);
    strings_add_format(&fixture->policy.allow_host, "*.ok.test:%u", fixture->port);
    fixture->policy.ask = asks;
    strings_add(&fixture->policy.resolve, "*.test=127.0.0.1");
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    for (int i = 0; tunnelled && i < 2; i++)
        fixture->tunnels[i] = tunnel_open(&fixture->loop, ends[i], ends[i], &ends[i], NULL);
    fixture->keeper = channel_open(&fixture->loop, ends[0], &keeper, fixture, NULL);
    fixture->guest = channel_open(&fixture->loop, ends[1], &guest, fixture, NULL);
    fixture->gate = gate_open(&fixture->loop, &fixture->policy, &listener, fixture, NULL);
    assert_non_null(fixture->gate);
    gate_attach(fixture->gate, fixture->keeper);
    return 0;
}

static int open_local(void **state)
{
    return open_fixture(state, false, false);
}

static int open_tunnelled(void **state)
{
    return open_fixture(state, true, false);
}

static int open_asking(void **state)
{
    return open_fixture(state, false, true);
}

static int close_fixture(void **state)
{
    struct fixture *fixture = *state;
    gate_close(fixture->gate);
    channel_close(fixture->keeper);
    channel_close(fixture->guest);
    tunnel_close(fixture->tunnels[0]);
    tunnel_close(fixture->tunnels[1]);
    close(fixture->server);
    loop_free(&fixture->loop);
    strings_free(&fixture->policy.allow_host);
    strings_free(&fixture->policy.resolve);
    free(fixture);
    return 0;
}

static void note_ready(void *flag, short revents)
{
    (void)revents;
    *(bool *)flag = true;
}

/* Turns the loop until `reader` has input or `writer` has room. Either may be -1. */
static void await(struct fixture *fixture, int reader, int writer)
{
    bool ready = false;
    struct watch input = { .ready = note_ready, .owner = &ready };
    struct watch room = input;
    watch_set(&fixture->loop, &input, reader, POLLIN);
    watch_set(&fixture->loop, &room, writer, POLLOUT);
    int status = loop_until(&fixture->loop, &ready, WAIT_MS, NULL);
    watch_stop(&input);
    watch_stop(&room);
    assert_int_equal(status, 0);
}

static uint32_t look_up(struct fixture *fixture, const char *name)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, name);
    channel_post(fixture->guest, GATE_LOOKUP, 1, &body);
    fixture->answered = false;
    assert_int_equal(loop_until(&fixture->loop, &fixture->answered, WAIT_MS, NULL), 0);
    return fixture->answer;
}

static void pass(struct fixture *fixture, int fd, uint32_t address, uint16_t port)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct message message = { .type = GATE_CONNECTION };
    endpoint_put(&body, &(struct endpoint){ address_from_ipv4(address), port });
    message_add_fd(&message, fd);
    channel_send(fixture->guest, &message, &body);
}

static int connect_to(struct fixture *fixture, uint32_t address, uint16_t port)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    pass(fixture, ends[1], address, port);
    return ends[0];
}

static int accept_one(struct fixture *fixture)
{
    await(fixture, fixture->server, -1);
    return accept4(fixture->server, NULL, NULL, SOCK_NONBLOCK);
}

static void expect_end(struct fixture *fixture, int fd)
{
    char byte;
    await(fixture, fd, -1);
    assert_true(recv(fd, &byte, 1, 0) <= 0);
}

static const uint8_t *bulk(void)
{
    static uint8_t bytes[BULK_BYTES];
    for (uint32_t i = bytes[1] ? BULK_BYTES : 0; i < BULK_BYTES; i++)
        bytes[i] = (uint8_t)(i * 2654435761U >> 24);
    return bytes;
}

/* Sends what is left of the bulk after `sent` bytes, half-closes, and checks that exactly the whole of it arrives. */
static void transfer(struct fixture *fixture, int from, int to, size_t sent)
{
    static uint8_t arrived[BULK_BYTES + 1];
    size_t received = 0;
    for (ssize_t got = -1; got != 0; received += got > 0 ? (size_t)got : 0) {
        ssize_t put = sent < BULK_BYTES ? send(from, bulk() + sent, BULK_BYTES - sent, 0) : 0;
        if ((sent += put > 0 ? (size_t)put : 0) == BULK_BYTES)
            shutdown(from, SHUT_WR);
        await(fixture, to, sent < BULK_BYTES ? from : -1);
        got = recv(to, arrived + received, sizeof(arrived) - received, 0);
        assert_true(got >= 0 || errno == EAGAIN);
    }
    assert_int_equal(received, BULK_BYTES);
    assert_int_equal(memcmp(arrived, bulk(), BULK_BYTES), 0);
}

static void bytes_and_half_closes_pass_each_way(void **state)
{
    struct fixture *fixture = *state;
    AUTO_CLOSE int client = connect_to(fixture, look_up(fixture, "a.ok.test"), fixture->port);
    AUTO_CLOSE int server = accept_one(fixture);
    transfer(fixture, client, server, 0);
    transfer(fixture, server, client, 0);
}

/* Writes until the way to the reader is full, and returns how much that took. */
static size_t fill(struct fixture *fixture, int fd)
{
    size_t sent = 0;
    for (ssize_t put; sent < BULK_BYTES && (put = send(fd, bulk() + sent, BULK_BYTES - sent, 0)) > 0;) {
        sent += (size_t)put;
        loop_until(&fixture->loop, &fixture->broken, 2, NULL);
    }
    return sent;
}

static void more_stalled_connections_than_pipes_keep_their_own_bytes(void **state)
{
    struct fixture *fixture = *state;
    struct {
        int client, server;
        size_t sent;
    } pairs[12];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        pairs[i].client = connect_to(fixture, look_up(fixture, "a.ok.test"), fixture->port);
        pairs[i].server = accept_one(fixture);
        pairs[i].sent = fill(fixture, pairs[i].server);
    }
    for (size_t i = COUNT_OF(pairs); i--;) {
        if (i % 3)
            transfer(fixture, pairs[i].server, pairs[i].client, pairs[i].sent);
        close(pairs[i].client);
        expect_end(fixture, pairs[i].server);
        close(pairs[i].server);
    }
}

static void urgent_data_does_not_stop_a_stream(void **state)
{
    struct fixture *fixture = *state;
    AUTO_CLOSE int client = connect_to(fixture, look_up(fixture, "a.ok.test"), fixture->port);
    AUTO_CLOSE int server = accept_one(fixture);
    assert_int_equal(send(server, "!", 1, MSG_OOB), 1);
    transfer(fixture, server, client, 0);
}

static void what_the_guest_claims_is_judged_again(void **state)
{
    struct fixture *fixture = *state;
    uint32_t given = look_up(fixture, "a.ok.test");
    const struct {
        uint32_t address;
        uint16_t port;
    } claims[] = { { given, fixture->port ^ 1 }, { given + 1, fixture->port }, { INADDR_LOOPBACK, fixture->port } };
    assert_int_equal(look_up(fixture, "A.ok.test."), given);
    assert_int_equal(look_up(fixture, "x\r\n.ok.test"), 0);
    assert_int_equal(look_up(fixture, "no.test"), 0);
    assert_string_equal(fixture->denial.remedy, "--allow-host no.test");
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        fixture->denied = false;
        AUTO_CLOSE int client = connect_to(fixture, claims[i].address, claims[i].port);
        expect_end(fixture, client);
        assert_true(fixture->denied);
    }
    assert_int_equal(accept(fixture->server, NULL, NULL), -1);
}

static void ask_to_reach(struct fixture *fixture, uint32_t id, uint32_t address, uint16_t port)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    endpoint_put(&body, &(struct endpoint){ address_from_ipv4(address), port });
    channel_post(fixture->guest, GATE_REACH, id, &body);
}

static bool reach(struct fixture *fixture, uint32_t id, uint32_t address, uint16_t port)
{
    ask_to_reach(fixture, id, address, port);
    fixture->answered = false;
    assert_int_equal(loop_until(&fixture->loop, &fixture->answered, WAIT_MS, NULL), 0);
    return fixture->answer;
}

static int pass_client(struct fixture *fixture, uint32_t id)
{
    int ends[2];
    struct message message = { .type = GATE_CLIENT, .id = id };
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    message_add_fd(&message, ends[1]);
    channel_send(fixture->guest, &message, NULL);
    return ends[0];
}

static void a_client_is_joined_only_to_a_server_that_was_allowed_and_reached(void **state)
{
    struct fixture *fixture = *state;
    uint32_t given = look_up(fixture, "a.ok.test");
    assert_false(reach(fixture, 1, INADDR_LOOPBACK, fixture->port));
    assert_true(fixture->denied);
    AUTO_CLOSE int refused = pass_client(fixture, 1);
    expect_end(fixture, refused);
    assert_int_equal(accept(fixture->server, NULL, NULL), -1);

    assert_true(reach(fixture, 2, given, fixture->port));
    AUTO_CLOSE int abandoned = accept_one(fixture);
    channel_post(fixture->guest, GATE_CLIENT, 2, NULL);
    expect_end(fixture, abandoned);

    assert_true(reach(fixture, 3, given, fixture->port));
    AUTO_CLOSE int client = pass_client(fixture, 3);
    AUTO_CLOSE int server = accept_one(fixture);
    transfer(fixture, client, server, 0);

    close_fd(&fixture->server);
    assert_false(reach(fixture, 4, given, fixture->port));
    ask_to_reach(fixture, 0, given, fixture->port);
    assert_int_equal(loop_until(&fixture->loop, &fixture->broken, WAIT_MS, NULL), 0);
}

static void names_are_capped(void **state)
{
    struct fixture *fixture = *state;
    char name[32];
    for (int i = 0; i < GATE_MAX_NAMES; i++) {
        text_print(name, sizeof(name), "n%d.ok.test", i);
        assert_int_equal(look_up(fixture, name), GATE_FIRST_NAME_ADDRESS + i);
    }
    assert_int_equal(look_up(fixture, "more.ok.test"), 0);
    assert_int_equal(look_up(fixture, "n0.ok.test"), GATE_FIRST_NAME_ADDRESS);
}

static void a_descriptor_that_is_no_connection_breaks_the_channel(void **state)
{
    struct fixture *fixture = *state;
    pass(fixture, open("/dev/null", O_RDWR), look_up(fixture, "a.ok.test"), fixture->port);
    assert_int_equal(loop_until(&fixture->loop, &fixture->broken, WAIT_MS, NULL), 0);
}

static void port_zero_is_not_any_port(void **state)
{
    struct fixture *fixture = *state;
    AUTO_CLOSE int client = connect_to(fixture, look_up(fixture, "a.ok.test"), 0);
    expect_end(fixture, client);
    assert_int_equal(loop_until(&fixture->loop, &fixture->broken, WAIT_MS, NULL), 0);
}

static void an_unanswered_question_refuses_and_is_not_asked_again(void **state)
{
    struct fixture *fixture = *state;
    uint32_t given = look_up(fixture, "new.test");
    ask_to_reach(fixture, 1, given, fixture->port);
    ask_to_reach(fixture, 2, given, fixture->port);
    look_up(fixture, "new.test"); /* which is answered after those have been read */
    assert_int_equal(fixture->questions, 1);
    assert_false(fixture->denied);

    timer_start(&fixture->loop, (struct timer *)&gate_questions(fixture->gate)->expiry, 0);
    assert_int_equal(loop_until(&fixture->loop, &fixture->denied, WAIT_MS, NULL), 0);
    assert_non_null(strstr(fixture->denial.rule, "not answered"));
    assert_false(reach(fixture, 3, given, fixture->port));
    look_up(fixture, "new.test");
    assert_int_equal(fixture->questions, 1);
    assert_null(gate_questions(fixture->gate));
    assert_int_equal(accept(fixture->server, NULL, NULL), -1);
}

static void the_guest_cannot_let_a_held_connection_go(void **state)
{
    struct fixture *fixture = *state;
    ask_to_reach(fixture, 1, look_up(fixture, "new.test"), fixture->port);
    AUTO_CLOSE int client = pass_client(fixture, 1);
    expect_end(fixture, client);
    channel_post(fixture->guest, GATE_RULES_CHANGED, 0, NULL);
    assert_int_equal(loop_until(&fixture->loop, &fixture->broken, WAIT_MS, NULL), 0);
    assert_non_null(gate_questions(fixture->gate));
    assert_int_equal(accept(fixture->server, NULL, NULL), -1);
}

#define ON(opener, test) cmocka_unit_test_setup_teardown(test, opener, close_fixture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(open_local, bytes_and_half_closes_pass_each_way),
        ON(open_tunnelled, bytes_and_half_closes_pass_each_way),
        ON(open_local, more_stalled_connections_than_pipes_keep_their_own_bytes),
        ON(open_tunnelled, more_stalled_connections_than_pipes_keep_their_own_bytes),
        ON(open_local, urgent_data_does_not_stop_a_stream),
        ON(open_local, what_the_guest_claims_is_judged_again),
        ON(open_tunnelled, what_the_guest_claims_is_judged_again),
        ON(open_local, a_client_is_joined_only_to_a_server_that_was_allowed_and_reached),
        ON(open_tunnelled, a_client_is_joined_only_to_a_server_that_was_allowed_and_reached),
        ON(open_local, names_are_capped),
        ON(open_local, a_descriptor_that_is_no_connection_breaks_the_channel),
        ON(open_local, port_zero_is_not_any_port),
        ON(open_asking, an_unanswered_question_refuses_and_is_not_asked_again),
        ON(open_asking, the_guest_cannot_let_a_held_connection_go),
    };
    signal(SIGPIPE, SIG_IGN);
    unsetenv("https_proxy");
    unsetenv("HTTPS_PROXY");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
