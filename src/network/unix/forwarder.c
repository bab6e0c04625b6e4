#include "network/unix/forwarder.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/program.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* Open to all, since the sandbox may have another user on the host. Its folder keeps others out. */
static int listen_at(const char *path, cordon_error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !text_print(address.sun_path, sizeof(address.sun_path), "%s", path) ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, 0666) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail_errno(error, "listen on '%s'", path);
    return take_fd(&fd);
}

int forwarder_start(struct forwarder *forwarder, const struct forwarded_socket *sockets, size_t count,
                    cordon_error *error)
{
    int ends[2];
    if (count > FORWARDER_MAX_SOCKETS)
        return fail(error, CORDON_ERROR_LIMIT, "a sandbox may have %d sockets", FORWARDER_MAX_SOCKETS);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for cordon-sockets");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const char *arguments[2 * FORWARDER_MAX_SOCKETS + 1] = { 0 };
    int fds[FORWARDER_FIRST_FD + 2 * FORWARDER_MAX_SOCKETS] = { -1, -1, -1, [HELPER_SOCKET_FD] = theirs };
    int *pairs = fds + FORWARDER_FIRST_FD;
    int status = 0;
    size_t made = 0;
    for (; made < count && (status = listen_at(sockets[made].stand_in, error)) >= 0; made++) {
        arguments[2 * made] = sockets[made].is_ssh_agent ? FORWARDER_SSH_AGENT : FORWARDER_STREAM;
        arguments[2 * made + 1] = sockets[made].pinned < 0 ? sockets[made].server : "";
        pairs[2 * made] = status;
        pairs[2 * made + 1] = sockets[made].pinned;
    }
    const struct helper helper = { "cordon-sockets", arguments, fds, FORWARDER_FIRST_FD + 2 * count,
                                   .clears_environment = true };
    if (status >= 0 && (status = helper_start(&helper, &forwarder->pid, error)) == 0)
        forwarder->lifeline = take_fd(&ours);
    for (size_t i = 0; i < made; i++)
        close(pairs[2 * i]);
    return status;
}

void forwarder_stop(struct forwarder *forwarder)
{
    if (forwarder->pid <= 0)
        return;
    /* A child that the library's host has forked may hold this end too. */
    shutdown(forwarder->lifeline, SHUT_RDWR);
    close(forwarder->lifeline);
    program_wait(forwarder->pid);
    *forwarder = (struct forwarder){ 0 };
}
