#include "network/injector.h"

#include "base/scope.h"
#include "base/text.h"
#include "network/secrets/authority.h"
#include "network/secrets/messages.h"
#include "os/helper.h"
#include "os/program.h"
#include "os/wait.h"
#include "protocol/gate.h"

#include <signal.h>
#include <sys/socket.h>

enum { SEND_TIMEOUT_MS = 5 * 1000, EXIT_TIMEOUT_MS = 1000, MAX_WARNINGS_AT_ONCE = 64, STATUS_NOT_LOADED = 127 };

struct injector {
    const struct gate_context *context;
    const struct secret_list *secrets;
    struct authority authority;
    pid_t pid; /* 0 while there is no helper */
    struct watch warnings;
};

/* Returns its status, as a shell gives it. */
static int end_helper(struct injector *injector, int timeout_ms)
{
    if (!injector->pid)
        return 0;
    AUTO_CLOSE int socket = injector->warnings.fd;
    watch_stop(&injector->warnings);
    shutdown(socket, SHUT_WR);
    /* One that has ended may have been reaped by the host program, and its pid given to another. */
    if (!wait_ready(socket, POLLHUP, timeout_ms))
        kill(injector->pid, SIGKILL);
    int status = program_wait(injector->pid);
    injector->pid = 0;
    return status;
}

static void on_warning(void *owner, short revents)
{
    struct injector *injector = owner;
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    (void)revents;
    if (!wait_ready(injector->warnings.fd, POLLIN, 0))
        return;
    if (message_receive(injector->warnings.fd, &message, &storage, SEND_TIMEOUT_MS, NULL) >= 0) {
        gate_context_warn(injector->context, "%s", cursor_string(&message.body));
        return;
    }
    gate_context_warn(injector->context, "the process that adds secrets to requests %s",
                      end_helper(injector, 0) == STATUS_NOT_LOADED
                          ? "cannot be loaded; it needs OpenSSL's libssl and zlib"
                          : "has ended, and its connections with it; the next connection starts another");
}

void injector_catch_up(struct injector *injector)
{
    for (int count = 0;
         injector && injector->pid && count < MAX_WARNINGS_AT_ONCE && wait_ready(injector->warnings.fd, POLLIN, 0);
         count++)
        on_warning(injector, POLLIN);
}

static int post(const struct injector *injector, enum tls_message type, struct buffer *body, cordon_error *error)
{
    int status = message_send(injector->warnings.fd, &(struct message){ .type = type }, body, SEND_TIMEOUT_MS, error);
    buffer_free(body);
    return status;
}

static int send_setup(const struct injector *injector, cordon_error *error)
{
    const struct secret_list *secrets = injector->secrets;
    const struct authority *authority = &injector->authority;
    struct buffer body = { 0 };
    buffer_put_u32(&body, (uint32_t)authority->key.size);
    buffer_add(&body, authority->key.data, authority->key.size);
    buffer_add(&body, authority->certificate.data, authority->certificate.size);
    int status = post(injector, TLS_AUTHORITY, &body, error);
    for (size_t i = 0; status >= 0 && i < secrets->count; i++) {
        buffer_put_string(&body, secrets->items[i].name);
        buffer_put_string(&body, secrets->items[i].value);
        buffer_put_string(&body, secrets->items[i].placeholder);
        status = post(injector, TLS_SECRET, &body, error);
    }
    for (size_t i = 0; status >= 0 && i < secrets->server_trust_count; i++) {
        buffer_put_strings(&body, &secrets->server_trust[i].servers);
        buffer_put_string(&body, secrets->server_trust[i].authorities);
        status = post(injector, TLS_SERVER_TRUST, &body, error);
    }
    if (status < 0)
        return status;
    buffer_put_u8(&body, !secrets->replaces_system_file);
    buffer_put_string(&body, secrets->believed.data);
    return post(injector, TLS_TRUST, &body, error);
}

static int start_helper(struct injector *injector, cordon_error *error)
{
    int socket = helper_connect(&(struct helper){ .job = "cordon-tls" }, SOCK_STREAM, &injector->pid, error);
    if (socket < 0)
        return socket;
    injector->warnings = (struct watch){ .ready = on_warning, .owner = injector };
    watch_set(injector->context->loop, &injector->warnings, socket, POLLIN);
    return send_setup(injector, error);
}

/* --host-port leads to an address, which the client knows as localhost. */
static bool is_for(const struct host_pattern *pattern, const char *host, uint16_t port)
{
    struct address address;
    if (pattern->port != port)
        return false;
    if (!address_parse(host, &address))
        return host_pattern_matches_name(pattern, host);
    if (text_equal(pattern->name, "localhost"))
        return address_equal(&address, &address_loopback_ipv4) || address_equal(&address, &address_loopback_ipv6);
    return host_pattern_matches_address(pattern, &address);
}

/* False if the server has no secret or header. The first one decides how the server is named and spoken to. */
static bool put_connection(const struct secret_list *secrets, const char *host, uint16_t port, struct buffer *body)
{
    AUTO(buffer_free) struct buffer indexes = { 0 };
    AUTO(strings_free) struct strings headers = { 0 };
    const struct host_pattern *first = NULL;
    bool plain_http = false;
    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret *secret = &secrets->items[i];
        if (!is_for(&secret->host, host, port) || (first && plain_http != secret->plain_http))
            continue;
        first = first ? first : &secret->host;
        plain_http = secret->plain_http;
        buffer_put_u8(&indexes, (uint8_t)i);
    }
    for (size_t i = 0; !plain_http && i < secrets->header_count; i++) {
        const struct added_header *header = &secrets->headers[i];
        if (!is_for(&header->host, host, port))
            continue;
        first = first ? first : &header->host;
        strings_add(&headers, header->name);
        strings_add(&headers, header->value);
    }
    if (!first)
        return false;
    buffer_put_string(body, first->kind == HOST_NAME ? first->name : host);
    buffer_put_u16(body, port);
    buffer_put_u8(body, plain_http);
    buffer_put_strings(body, &headers);
    buffer_add(body, indexes.data, indexes.size);
    body->failed |= indexes.failed || headers.failed;
    return true;
}

static int hand_over(struct injector *injector, const struct buffer *body, int *server, cordon_error *error)
{
    struct message message = { .type = TLS_CONNECTION };
    int ends[2];
    int status = injector->pid ? 0 : start_helper(injector, error);
    if (status < 0)
        return status;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket");
    message_add_fd(&message, ends[1]);
    message_add_fd(&message, *server);
    *server = ends[0];
    return message_send(injector->warnings.fd, &message, body, SEND_TIMEOUT_MS, error);
}

bool injector_divert(struct injector *injector, const char *host, uint16_t port, int *server)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    char target[ENDPOINT_TEXT_SIZE];
    cordon_error error;
    if (!injector || !put_connection(injector->secrets, host, port, &body) ||
        hand_over(injector, &body, server, &error) >= 0)
        return true;
    gate_context_warn(injector->context, "cannot add a secret to the requests for %s: %s",
                      endpoint_format(host, port, target), error.message);
    if (error.code != CORDON_ERROR_SYSTEM)
        end_helper(injector, 0);
    return false;
}

void injector_attach(const struct injector *injector, struct channel *guest)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!injector)
        return;
    buffer_put_strings(&body, &injector->secrets->trusted_inside);
    authority_put_pem(&injector->authority, &body);
    buffer_put_u8(&body, 0);
    channel_post(guest, GATE_TRUST, 0, &body);
}

void injector_put_authority(const struct injector *injector, struct buffer *out)
{
    const struct authority *authority = injector ? &injector->authority : &(struct authority){ 0 };
    buffer_put_sized(out, authority->key.data, authority->key.size);
    buffer_put_sized(out, authority->certificate.data, authority->certificate.size);
}

void injector_get_authority(struct injector *injector, struct cursor *saved)
{
    struct cursor key = cursor_sized(saved);
    struct cursor certificate = cursor_sized(saved);
    if (!injector || !key.left || !certificate.left)
        return;
    struct authority *authority = &injector->authority;
    authority_free(authority);
    buffer_add(&authority->key, key.at, key.left);
    buffer_add(&authority->certificate, certificate.at, certificate.left);
    saved->failed |= authority->key.failed || authority->certificate.failed;
}

struct injector *injector_open(const struct gate_context *context, const struct secret_list *secrets,
                               cordon_error *error)
{
    struct injector *injector = malloc(sizeof(*injector));
    if (!injector) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *injector = (struct injector){ .context = context, .secrets = secrets };
    if (authority_make(&injector->authority, secrets, error) == 0)
        return injector;
    injector_close(injector);
    return NULL;
}

void injector_stop(struct injector *injector)
{
    if (injector)
        end_helper(injector, EXIT_TIMEOUT_MS);
}

void injector_close(struct injector *injector)
{
    if (!injector)
        return;
    end_helper(injector, 0);
    authority_free(&injector->authority);
    free(injector);
}
