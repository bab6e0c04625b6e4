#include "fleet/serve/serve.h"

#include "base/scope.h"
#include "client/sandbox_connection.h"
#include "fleet/serve/worker_requests.h"
#include "fleet/wire/link_relay.h"
#include "os/file.h"
#include "os/places.h"
#include "policy/ssh_hosts.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { REQUEST_TIMEOUT_MS = 10 * 60 * 1000, EXIT_FAILED = 125 };

/* Reads no further, since the rest of stdin is not the request's. */
static int read_exactly(size_t size, struct buffer *out, cordon_error *error)
{
    for (size_t goal = out->size + size; out->size < goal;) {
        struct pollfd readable = { .fd = STDIN_FILENO, .events = POLLIN };
        char *room = buffer_reserve(out, goal - out->size);
        if (!room)
            return fail_memory(error);
        ssize_t got = poll(&readable, 1, REQUEST_TIMEOUT_MS) > 0 ? read(STDIN_FILENO, room, goal - out->size) : 0;
        if (got <= 0)
            return fail(error, CORDON_ERROR_PROTOCOL, "the request was cut short");
        buffer_commit(out, (size_t)got);
    }
    return 0;
}

static int read_request(struct message *request, struct buffer *storage, cordon_error *error)
{
    int size = read_exactly(MESSAGE_HEADER_BYTES, storage, error);
    if (size < 0 || (size = message_decode_header(storage->data, request, error)) < 0)
        return size;
    int status = read_exactly((size_t)size, storage, error);
    request->body = cursor_over(storage->data + MESSAGE_HEADER_BYTES, (size_t)size);
    return status;
}

static int exec_verb(struct cursor *body, cordon_error *error)
{
    AUTO(strings_free) struct strings arguments = { 0 };
    AUTO(strings_free) struct strings argv = { 0 };
    char self[PATH_MAX];
    int status = place_self(self, error);
    if (status < 0)
        return status;
    cursor_strings(body, &arguments);
    strings_add(&argv, self);
    strings_add_all(&argv, &arguments);
    if (body->failed || arguments.failed || argv.failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "the request is malformed");
    execv(self, argv.items);
    return fail_errno(error, "run '%s'", self);
}

static int connect_keeper(const char *id, cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    if (!sandbox)
        return -error->code;
    if (!sandbox_id_valid(id))
        return fail(error, CORDON_ERROR_PROTOCOL, "'%.40s' is not a sandbox's id", id);
    memcpy(sandbox->id, id, SANDBOX_ID_SIZE);
    return sandbox_connect(sandbox, error);
}

/* sshd keeps a session open for as long as anything holds its streams. */
static int close_stdio(cordon_error *error)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return fail_errno(error, "open /dev/null");
    return 0;
}

/* It is forked and not started anew, so that a remote launch does not pay for a second exec. */
static int start_worker(const char *work_dir, cordon_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for the worker process");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t worker = fork();
    if (worker != 0)
        return worker < 0 ? fail_errno(error, "start the worker process") : take_fd(&ours);
    close_fd(&ours);
    if (close_stdio(error) == 0)
        worker_serve(take_fd(&theirs), work_dir);
    _exit(0);
}

static int serve_link(struct cursor *body, cordon_error *error)
{
    AUTO(loop_free) struct loop loop = { 0 };
    struct link_relay relay = { .loop = &loop, .timeout_ms = cursor_u64(body) };
    const char *work_dir = cursor_string(body);
    const char *id = cursor_string(body);
    sigset_t quiet;
    sigemptyset(&quiet);
    sigaddset(&quiet, SIGPIPE);
    if (body->failed || relay.timeout_ms == 0 || sigprocmask(SIG_BLOCK, &quiet, NULL) < 0)
        return fail(error, CORDON_ERROR_PROTOCOL, "the request is malformed");
    cordon_error cause;
    int socket = id[0] ? connect_keeper(id, &cause) : start_worker(work_dir, &cause);
    if (socket < 0 || link_relay_open_socket(&relay, socket, &cause) < 0)
        relay.failure = cause;
    /* They are sshd's pipes, which nobody shares. */
    set_nonblocking(STDIN_FILENO);
    set_nonblocking(STDOUT_FILENO);
    int status = link_relay_open_wire(&relay, STDIN_FILENO, STDOUT_FILENO, error);
    if (status < 0)
        link_relay_end(&relay, NULL);
    link_relay_run(&relay, &(bool){ true });
    return status;
}

static int serve(cordon_error *error)
{
    static const char greeting[] = "\n" REMOTE_GREETING REMOTE_VERSION "\n";
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message request = { 0 };
    /* Whatever the account's own environment says, a request that has arrived is not sent on. */
    if (setenv("CORDON_HOST", HOST_LOCAL, 1) < 0 || write_all(STDOUT_FILENO, greeting, sizeof(greeting) - 1) < 0)
        return fail_errno(error, "greet the caller");
    int status = read_request(&request, &storage, error);
    if (status < 0)
        return status;
    if (request.type == REMOTE_VERB)
        return exec_verb(&request.body, error);
    if (request.type == REMOTE_LINK)
        return serve_link(&request.body, error);
    return fail(error, CORDON_ERROR_PROTOCOL, "this version knows no request of type %u", request.type);
}

int remote_serve(void)
{
    cordon_error error;
    if (serve(&error) == 0)
        return 0;
    (void)fprintf(stderr, "cordon: %s\n", error.message);
    return EXIT_FAILED;
}
