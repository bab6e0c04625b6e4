/* u8 size of each write | frames. They go through a real channel, to the decoders of keepers, guests and callers. What
 * is decoded must encode to something that decodes to the same, and the way that the bytes arrive must not matter. */
#include "fuzz.h"

#include "base/address.h"
#include "protocol/channel.h"
#include "protocol/denial.h"
#include "protocol/file_api.h"
#include "protocol/gate.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_WRITES = 24, MAX_BYTES = 32 << 10 };

/* Decodes, and encodes again. */
typedef bool recoder(struct cursor body, struct buffer *out);

static bool recode_setup(struct cursor body, struct buffer *out)
{
    AUTO(setup_free) struct setup setup = { 0 };
    if (setup_get(&body, &setup, NULL) < 0)
        return false;
    setup_put(out, &setup);
    return true;
}

static bool recode_evidence(struct cursor body, struct buffer *out)
{
    struct evidence evidence;
    evidence_get(&body, &evidence);
    evidence_put(out, &evidence);
    return !body.failed;
}

static bool recode_command(struct cursor body, struct buffer *out)
{
    AUTO(command_free) struct command command = { 0 };
    if (command_get(&body, &command, NULL) < 0)
        return false;
    REQUIRE(command.argv.items[0] && !command.argv.items[command.argv.count]);
    command_put(out, &command);
    return true;
}

static bool recode_ending(struct cursor body, struct buffer *out)
{
    struct ending ending;
    ending_get(&body, &ending);
    ending_put(out, &ending);
    return !body.failed;
}

static bool recode_denial(struct cursor body, struct buffer *out)
{
    struct denial_report report;
    if (!denial_report_get(&body, &report))
        return false;
    denial_report_put(out, &report);
    return true;
}

static bool recode_info(struct cursor body, struct buffer *out)
{
    struct file_info info;
    if (file_info_get(&body, &info, NULL) < 0)
        return false;
    REQUIRE(info.kind != FILE_NONE && info.kind <= FILE_OTHER && info.mode <= ALLPERMS);
    file_info_put(out, &info);
    return true;
}

static bool recode_request(struct cursor body, struct buffer *out)
{
    struct files_request request;
    if (files_request_get(&(struct message){ .type = FILES_READ, .body = body }, &request, NULL) < 0)
        return false;
    buffer_put_string(out, request.path);
    buffer_put_string(out, request.other);
    buffer_put_u32(out, request.flags);
    buffer_put_u32(out, request.mode);
    return true;
}

static bool recode_error(struct cursor body, struct buffer *out)
{
    cordon_error error;
    int status = message_get_error(&body, &error);
    REQUIRE(status < 0 && status == -(int)error.code && error.code <= CORDON_ERROR_SYSTEM);
    message_put_error(out, &error);
    return true;
}

static bool recode_endpoint(struct cursor body, struct buffer *out)
{
    struct endpoint endpoint = endpoint_get(&body);
    endpoint_put(out, &endpoint);
    return !body.failed;
}

static const struct {
    uint16_t type;
    recoder *recode;
} recoders[] = {
    { GUEST_SETUP, recode_setup },     { GUEST_READY, recode_evidence },     { GUEST_FAILED, recode_error },
    { COMMAND_START, recode_command }, { COMMAND_ENDED, recode_ending },     { FILES_INFO, recode_info },
    { FILES_READ, recode_request },    { GATE_CONNECTION, recode_endpoint }, { COMMAND_DENIED, recode_denial },
};

static void check_body(const struct message *message)
{
    for (size_t i = 0; i < COUNT_OF(recoders); i++) {
        if (recoders[i].type != message->type)
            continue;
        AUTO_FREE void *body = fuzz_exact_copy(message->body.at, message->body.left);
        AUTO(buffer_free) struct buffer once = { 0 };
        AUTO(buffer_free) struct buffer twice = { 0 };
        if (recoders[i].recode(cursor_over(body, message->body.left), &once))
            REQUIRE(recoders[i].recode(cursor_over(once.data, once.size), &twice) && fuzz_same(&once, &twice));
    }
}

struct listener {
    struct buffer heard;
    bool broken;
};

static int on_message(void *owner, struct message *message, cordon_error *error)
{
    for (size_t i = 0; i < message->fd_count; i++)
        REQUIRE(fcntl(message->fds[i], F_GETFD) == FD_CLOEXEC);
    check_body(message);
    return message_encode(message, NULL, &((struct listener *)owner)->heard, error);
}

static void on_broken(void *owner, const cordon_error *cause)
{
    struct listener *listener = owner;
    fuzz_check_error(cause);
    REQUIRE(!listener->broken);
    listener->broken = true;
}

/* The last write takes all that is left. */
static void send_in_pieces(struct cursor bytes, size_t piece, size_t fd_count, struct loop *loop, int socket,
                           const bool *broken)
{
    const int fds[] = { STDERR_FILENO, STDERR_FILENO, STDERR_FILENO };
    for (int writes = 1; bytes.left && !*broken; writes++) {
        size_t size = piece < bytes.left && writes < MAX_WRITES ? piece : bytes.left;
        REQUIRE(socket_send(socket, cursor_bytes(&bytes, size), size, fds, fd_count) == (ssize_t)size);
        if (loop)
            REQUIRE(loop_turn(loop, NULL) == 0);
    }
    shutdown(socket, SHUT_WR);
}

static void hear_with_loop(struct cursor bytes, size_t piece, size_t fd_count, struct listener *listener)
{
    static const struct channel_handler handler = { on_message, on_broken, NULL };
    AUTO(loop_free) struct loop loop = { 0 };
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    struct channel *channel = channel_open(&loop, pair[0], &handler, listener, NULL);
    REQUIRE(channel);
    send_in_pieces(bytes, piece, fd_count, &loop, pair[1], &listener->broken);
    while (!listener->broken)
        REQUIRE(loop_turn(&loop, NULL) == 0);
    channel_close(channel);
    close(pair[1]);
}

static void hear_without_loop(struct cursor bytes, size_t fd_count, struct buffer *heard)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    send_in_pieces(bytes, bytes.left, fd_count, NULL, pair[1], &(bool){ false });
    for (struct message message; message_receive(pair[0], &message, &storage, 0, NULL) == 0;) {
        message_encode(&message, NULL, heard, NULL);
        message_close_fds(&message);
    }
    close(pair[0]);
    close(pair[1]);
}

static bool starts_with(struct cursor bytes, const struct buffer *start)
{
    return !start->size || (start->size <= bytes.left && memcmp(bytes.at, start->data, start->size) == 0);
}

void fuzz_channel(struct cursor input)
{
    uint8_t manner = cursor_u8(&input);
    size_t piece = (manner & 0x3f) ? manner & 0x3f : MAX_BYTES;
    size_t fd_count = manner >> 6; /* with each write */
    if (input.left > MAX_BYTES)
        return;
    uint64_t open_before = fuzz_open_descriptors();
    struct listener listener = { 0 };
    AUTO(buffer_free) struct buffer heard = { 0 };
    hear_with_loop(input, piece, fd_count, &listener);
    hear_without_loop(input, fd_count, &heard);
    REQUIRE(starts_with(input, &listener.heard) && starts_with(input, &heard));
    REQUIRE(fd_count || fuzz_same(&listener.heard, &heard));
    REQUIRE(fuzz_open_descriptors() == open_before);
    buffer_free(&listener.heard);
}
