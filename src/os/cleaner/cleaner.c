#include "confine/janitor.h"

#include "base/places.h"
#include "base/program.h"
#include "base/scope.h"
#include "base/text.h"
#include "channel/message.h"

#include <string.h>
#include <sys/socket.h>

int janitor_start(struct janitor *janitor, cordon_error *error)
{
    if (janitor->pid > 0)
        return 0;
    char path[PATH_MAX];
    int status = place_program(JANITOR_PROGRAM, path, error);
    if (status < 0)
        return status;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for the janitor");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const int fds[] = { -1, -1, -1, [JANITOR_FD] = theirs };
    const struct program program = { .argv = (const char *const[]){ path, NULL },
                                     .envp = (const char *const[]){ NULL },
                                     .fds = fds,
                                     .fd_count = COUNT_OF(fds),
                                     .own_session = true };
    pid_t pid;
    status = program_start(&program, &pid, error);
    if (status == 0)
        *janitor = (struct janitor){ .pid = pid, .fd = take_fd(&ours) };
    return status;
}

/* Needs no answer: a packet that has been sent is read even if its sender is dead by then. */
int janitor_entrust(struct janitor *janitor, enum litter kind, const char *path, cordon_error *error)
{
    char packet[1 + PATH_MAX] = { (char)kind };
    if (path[0] != '/' || !path[1] || !text_print(packet + 1, PATH_MAX, "%s", path))
        return fail(error, CORDON_ERROR_INVALID, "the janitor cannot be given '%s' to remove", path);
    int status = janitor_start(janitor, error);
    if (status < 0)
        return status;
    if (TEMP_FAILURE_RETRY(send(janitor->fd, packet, 1 + strlen(path), MSG_NOSIGNAL)) < 0)
        return fail_errno(error, "entrust '%s' to the janitor", path);
    return 0;
}

int janitor_entrust_guest(struct janitor *janitor, int pidfd, pid_t pid, cordon_error *error)
{
    char packet[1 + sizeof(pid)] = { LITTER_GUEST };
    memcpy(packet + 1, &pid, sizeof(pid));
    int status = janitor_start(janitor, error);
    if (status == 0 && socket_send(janitor->fd, packet, sizeof(packet), &pidfd, 1) < 0)
        return fail_errno(error, "entrust the guest to the janitor");
    return status;
}

/* Unlike closing, this reaches it even if a child of ours has a copy of the descriptor. */
void janitor_release(struct janitor *janitor)
{
    if (janitor->pid > 0)
        shutdown(janitor->fd, SHUT_WR);
}

/* It is reaped rather than orphaned, because in many containers nothing else would ever reap it. */
void janitor_dismiss(struct janitor *janitor)
{
    if (janitor->pid <= 0)
        return;
    janitor_release(janitor);
    close(janitor->fd);
    program_wait(janitor->pid);
    *janitor = (struct janitor){ 0 };
}
