#include "apps/server/ports/websocket.h"

#include "os/clock.h"
#include "os/library.h"
#include "os/socket_options.h"
#include "os/wait.h"
#include "os/wakeup.h"

#include <gnutls/gnutls.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

enum { PIECE_BYTES = 64 << 10, TOKEN_CHECK_MS = 1000, QUIET_CHECK_MS = 15000, LAST_WORDS_MS = 2000 };

static struct {
    typeof(gnutls_record_recv) *receive;
    typeof(gnutls_record_send) *send;
    typeof(gnutls_record_check_pending) *pending;
} tls;
static int stop_wakeup = -1;

struct end {
    int socket;
    gnutls_session_t session; /* or NULL */
};

struct direction {
    struct end from, to;
    struct buffer held;
    size_t sent; /* of that */
    uint64_t moved_ms;
    bool ended;
};

int websocket_prepare(bool uses_tls, cordon_error *error)
{
    static const struct library_symbol symbols[] = { { "gnutls_record_recv", &tls.receive },
                                                     { "gnutls_record_send", &tls.send },
                                                     { "gnutls_record_check_pending", &tls.pending } };
    if ((stop_wakeup = wakeup_open()) < 0)
        return fail_errno(error, "start the HTTP server");
    return uses_tls ? library_load("libgnutls.so.30", "GnuTLS", symbols, COUNT_OF(symbols), error) : 0;
}

void websocket_stop_all(void)
{
    wakeup_send(stop_wakeup);
}

/* Whether a read or write that moved nothing is worth trying again. */
static bool must_wait(const struct end *end, ssize_t outcome)
{
    if (end->session)
        return outcome == GNUTLS_E_AGAIN || outcome == GNUTLS_E_INTERRUPTED;
    return outcome < 0 && (errno == EAGAIN || errno == EINTR);
}

static void fill(struct direction *direction)
{
    const struct end *from = &direction->from;
    char *room = buffer_reserve(&direction->held, PIECE_BYTES);
    if (!room) {
        direction->ended = true;
        return;
    }
    ssize_t got = from->session ? tls.receive(from->session, room, PIECE_BYTES)
                                : recv(from->socket, room, PIECE_BYTES, MSG_DONTWAIT);
    direction->ended = got <= 0 && !must_wait(from, got);
    buffer_commit(&direction->held, got > 0 ? (size_t)got : 0);
    direction->moved_ms = clock_now_ms();
}

static void flush(struct direction *direction)
{
    const struct end *to = &direction->to;
    while (direction->sent < direction->held.size) {
        const char *bytes = direction->held.data + direction->sent;
        size_t size = direction->held.size - direction->sent;
        ssize_t sent = to->session ? tls.send(to->session, bytes, size)
                                   : send(to->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent <= 0 && must_wait(to, sent))
            return;
        direction->moved_ms = clock_now_ms();
        if ((direction->ended = sent <= 0))
            break;
        direction->sent += (size_t)sent;
    }
    direction->sent = 0;
    buffer_truncate(&direction->held, 0);
}

/* What the direction waits for, which is one thing at a time. */
static struct pollfd awaited(const struct direction *direction)
{
    if (direction->ended)
        return (struct pollfd){ .fd = -1 };
    return direction->held.size ? (struct pollfd){ direction->to.socket, POLLOUT, 0 }
                                : (struct pollfd){ direction->from.socket, POLLIN, 0 };
}

static void advance(struct direction *direction)
{
    if (!direction->held.size)
        fill(direction);
    flush(direction);
}

static bool has_decrypted_bytes(const struct direction *direction)
{
    return direction->from.session && !direction->ended && !direction->held.size &&
           tls.pending(direction->from.session) > 0;
}

static bool is_stalled(const struct direction *direction, uint64_t idle_ms)
{
    return direction->held.size && clock_now_ms() - direction->moved_ms >= idle_ms;
}

/* Once the client has ended, the server's closing frame may still be on its way. */
static bool goes_on(const struct direction *inward, const struct direction *outward, uint64_t idle_ms)
{
    return !outward->ended && !is_stalled(inward, idle_ms) && !is_stalled(outward, idle_ms) &&
           !(inward->ended && clock_now_ms() - inward->moved_ms >= LAST_WORDS_MS);
}

static void relay(const struct request *request, struct direction *inward, struct direction *outward)
{
    uint64_t idle_ms = request->settings->idle_ms;
    int quiet_ms = idle_ms < QUIET_CHECK_MS ? (int)idle_ms : QUIET_CHECK_MS;
    for (uint64_t checked_ms = clock_now_ms(); goes_on(inward, outward, idle_ms);) {
        struct pollfd polled[] = { awaited(inward), awaited(outward), { stop_wakeup, POLLIN, 0 } };
        bool is_pending = has_decrypted_bytes(inward);
        int timeout_ms = inward->ended ? LAST_WORDS_MS : quiet_ms;
        if (wait_any(polled, COUNT_OF(polled), is_pending ? 0 : timeout_ms) < 0 || polled[2].revents)
            return;
        if (clock_now_ms() - checked_ms >= TOKEN_CHECK_MS) {
            if (tenant_is_revoked(&request->tenant))
                return;
            checked_ms = clock_now_ms();
        }
        if (polled[0].revents || is_pending) {
            advance(inward);
            if (inward->ended)
                shutdown(inward->to.socket, SHUT_WR);
        }
        if (polled[1].revents)
            advance(outward);
    }
}

void websocket_relay(const struct request *request, int server, struct cursor from_client, struct cursor from_server)
{
    struct end client = { .socket = request_socket(request) };
    struct end inside = { .socket = server };
    if (request->settings->key.size)
        client.session = mhd.get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    struct direction inward = { client, inside, .moved_ms = clock_now_ms() };
    struct direction outward = { inside, client, .moved_ms = clock_now_ms() };
    (void)socket_set_option(client.socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (from_client.left)
        buffer_add(&inward.held, from_client.at, from_client.left);
    if (from_server.left)
        buffer_add(&outward.held, from_server.at, from_server.left);
    if (!inward.held.failed && !outward.held.failed)
        relay(request, &inward, &outward);
    buffer_free(&inward.held);
    buffer_free(&outward.held);
}
