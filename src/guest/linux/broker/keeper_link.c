#include "guest/linux/broker/keeper_link.h"

#include "base/scope.h"
#include "guest/denial_reports.h"
#include "guest/linux/broker/context.h"
#include "os/cpu_pin.h"

#include <fcntl.h>

static int keeper_socket = -1;
static struct buffer reply_storage;

void keeper_link_open(int socket)
{
    keeper_socket = socket;
}

bool keeper_link_is_lost(void)
{
    return keeper_socket < 0;
}

int keeper_link_ask(uint32_t slot, enum guard_message_type type, const struct buffer *body, int fd,
                    struct message *reply)
{
    return keeper_link_ask_with(slot, type, body, &fd, fd >= 0, reply);
}

int keeper_link_ask_with(uint32_t slot, enum guard_message_type type, const struct buffer *body, const int *fds,
                         size_t fd_count, struct message *reply)
{
    struct message request = { .type = type, .id = slot };
    struct message answer = { 0 };
    if (reply)
        *reply = answer;
    if (body && body->failed)
        return ENOMEM;
    for (size_t i = 0; i < fd_count; i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            int cause = errno;
            message_close_fds(&request);
            return cause;
        }
        message_add_fd(&request, copy);
    }
    AUTO(cpu_pin_release) struct cpu_pin pin = { 0 };
    if (type == GUARD_SAVE || type == GUARD_BEGIN_TURN || type == GUARD_END_TURN)
        cpu_pin_set(&pin, 0);
    request.flags = pin.place <= UINT8_MAX ? (uint8_t)pin.place : 0;
    int status = message_send(keeper_socket, &request, body, -1, NULL);
    /* The keeper may be suspended, which is just when the guest's own timeout and limits are needed. */
    if (status >= 0)
        loop_await(broker.loop, keeper_socket);
    if (status < 0 || message_receive(keeper_socket, &answer, &reply_storage, -1, NULL) < 0) {
        close_fd(&keeper_socket);
        return EIO;
    }
    int cause = (int)cursor_u32(&answer.body);
    if (reply)
        *reply = answer;
    else
        message_close_fds(&answer);
    return cause;
}

int keeper_link_refuse(uint32_t slot, const char *path, const struct guard_match *match)
{
    denial_reports_send(slot, &(struct denial_report){ DENIED_BY_GUARD, 0, path, match->reason });
    broker.suspects_change = false;
    return match->kind == GUARD_DENIED ? EACCES : match->kind == GUARD_PROTECTED ? EROFS : EPERM;
}
