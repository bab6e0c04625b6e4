/* The real guest, with hooks put in by the linker, for a copy of the installation that tests its keeper.
 *
 * - A command that starts with "take-over" replaces the guest, inside all its walls, and gets its channel as descriptor
 *   3. ROGUE_SLOT holds the slot's id, and ROGUE_FDS the descriptors that came with the command. ROGUE_GUARD
 *   is the broker's socket to the keeper, or -1.
 * - The bytes of the file "first-words" in the working directory go out before the evidence. */
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/slot.h"
#include "guest/slots.h"
#include "os/file.h"
#include "protocol/guest.h"

#include <fcntl.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
typeof(slot_handle) __real_slot_handle, __wrap_slot_handle;
typeof(slots_route) __real_slots_route, __wrap_slots_route;
typeof(evidence_put) __real_evidence_put, __wrap_evidence_put;
typeof(keeper_link_open) __real_keeper_link_open, __wrap_keeper_link_open;

static int guard_socket = -1;

void __wrap_keeper_link_open(int socket)
{
    guard_socket = socket;
    __real_keeper_link_open(socket);
}

static void take_over_if_asked(const struct message *message)
{
    AUTO(command_free) struct command command = { 0 };
    struct cursor body = message->body;
    if (message->type != COMMAND_START || command_get(&body, &command, NULL) < 0 ||
        !text_equal(command.argv.items[0], "take-over"))
        return;
    struct buffer fds = { 0 };
    buffer_add_text(&fds, "ROGUE_FDS=");
    for (size_t i = 0; i < message->fd_count; i++)
        buffer_add_format(&fds, "%d ", dup(message->fds[i]));
    strings_add(&command.env, fds.data);
    strings_add_format(&command.env, "ROGUE_SLOT=%u", message->id);
    strings_add_format(&command.env, "ROGUE_GUARD=%d", dup(guard_socket));
    fcntl(GUEST_CHANNEL_FD, F_SETFD, 0);
    execve(command.argv.items[1], command.argv.items + 1, command.env.items);
    _exit(1);
}

int __wrap_slot_handle(struct slot *slot, struct message *message, cordon_error *error)
{
    take_over_if_asked(message);
    return __real_slot_handle(slot, message, error);
}

int __wrap_slots_route(struct slots *slots, struct message *message, cordon_error *error)
{
    take_over_if_asked(message);
    return __real_slots_route(slots, message, error);
}

void __wrap_evidence_put(struct buffer *body, const struct evidence *evidence)
{
    AUTO(buffer_free) struct buffer words = { 0 };
    if (file_read(AT_FDCWD, "first-words", MESSAGE_MAX_BYTES, &words) == 0)
        write_all(GUEST_CHANNEL_FD, words.data, words.size);
    __real_evidence_put(body, evidence);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
