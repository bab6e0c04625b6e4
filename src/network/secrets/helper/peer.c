#include "network/secrets/helper/peer.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/wait.h"

#include <openssl/err.h>
#include <sys/socket.h>

enum { HANDSHAKE_TIMEOUT_MS = 60 * 1000 };

/* After a call that moved nothing. */
static bool tls_must_wait(struct peer *peer, int outcome)
{
    int cause = SSL_get_error(peer->tls, outcome);
    if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE)
        return false;
    peer->awaited |= cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return true;
}

static bool socket_must_wait(struct peer *peer, ssize_t outcome, short events)
{
    if (outcome == 0 || (errno != EAGAIN && errno != EINTR))
        return false;
    peer->awaited = (short)(peer->awaited | events);
    return true;
}

static const char *handshake_failure(const struct peer *peer)
{
    long verdict = SSL_get_verify_result(peer->tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (verdict != X509_V_OK)
        return X509_verify_cert_error_string(verdict);
    return reason ? reason : "the connection was closed";
}

const char *peer_start_tls(struct peer *peer, SSL *session, int cancel)
{
    uint64_t end_ms = clock_now_ms() + HANDSHAKE_TIMEOUT_MS;
    peer->tls = session;
    if (!session || !SSL_set_fd(session, peer->socket))
        return "out of memory";
    for (;;) {
        ERR_clear_error();
        peer->awaited = 0;
        int outcome = SSL_do_handshake(session);
        if (outcome == 1)
            return NULL;
        if (!tls_must_wait(peer, outcome))
            return handshake_failure(peer);
        struct pollfd waits[] = { { peer->socket, peer->awaited, 0 }, { cancel, 0, 0 } };
        uint64_t now_ms = clock_now_ms();
        if (now_ms >= end_ms || wait_any(waits, COUNT_OF(waits), (int)(end_ms - now_ms)) <= 0 || waits[1].revents)
            return "the handshake was not completed in time";
    }
}

size_t peer_receive(struct peer *peer, char *bytes, size_t capacity)
{
    ERR_clear_error();
    ssize_t got = peer->tls ? SSL_read(peer->tls, bytes, (int)capacity) : recv(peer->socket, bytes, capacity, 0);
    if (got > 0)
        return (size_t)got;
    if (peer->tls ? tls_must_wait(peer, (int)got) : socket_must_wait(peer, got, POLLIN))
        return 0;
    peer->has_ended = true;
    peer->has_failed = peer->tls ? SSL_get_error(peer->tls, (int)got) != SSL_ERROR_ZERO_RETURN : got < 0;
    return 0;
}

bool peer_send(struct peer *peer, struct buffer *bytes)
{
    if (!bytes->size)
        return false;
    if (!peer->is_shut && peer->sent_bytes < bytes->size) {
        const char *start = bytes->data + peer->sent_bytes;
        size_t size = bytes->size - peer->sent_bytes;
        ERR_clear_error();
        ssize_t sent =
            peer->tls ? SSL_write(peer->tls, start, (int)size) : send(peer->socket, start, size, MSG_NOSIGNAL);
        if (sent <= 0 && (peer->tls ? tls_must_wait(peer, (int)sent) : socket_must_wait(peer, sent, POLLOUT)))
            return false;
        peer->is_shut = sent <= 0;
        peer->sent_bytes += sent > 0 ? (size_t)sent : 0;
    }
    if (peer->is_shut || peer->sent_bytes >= bytes->size) {
        buffer_truncate(bytes, 0);
        peer->sent_bytes = 0;
    }
    return true;
}

void peer_shut(struct peer *peer, bool is_orderly)
{
    if (peer->is_shut)
        return;
    ERR_clear_error();
    if (peer->tls && is_orderly && !peer->has_failed && SSL_shutdown(peer->tls) < 0 && tls_must_wait(peer, -1))
        return;
    shutdown(peer->socket, SHUT_WR);
    peer->is_shut = true;
}

void peer_close(struct peer *peer)
{
    SSL_free(peer->tls);
    close_fd(&peer->socket);
}
