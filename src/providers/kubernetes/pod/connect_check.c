#include "providers/kubernetes/pod/connect_check.h"

#include "base/address.h"
#include "base/scope.h"
#include "os/thread.h"
#include "providers/kubernetes/pod.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>

enum { CONNECT_CHECK_PORT = 7463, CONNECT_TIMEOUT_MS = 3000, STACK_BYTES = 128 << 10 };

static void *answer(void *listener)
{
    for (;;) {
        AUTO_CLOSE int caller = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0 && errno != ECONNABORTED && errno != EINTR)
            return NULL;
    }
}

static int listen_on(int family)
{
    const struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(CONNECT_CHECK_PORT) };
    const struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = htons(CONNECT_CHECK_PORT) };
    AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && (family == AF_INET ? bind(fd, (const struct sockaddr *)&four, sizeof(four))
                                               : bind(fd, (const struct sockaddr *)&six, sizeof(six))) == 0;
    return bound && listen(fd, 8) == 0 ? take_fd(&fd) : -1;
}

/* In a new network namespace, a socket of IPv6 takes IPv4 too. */
int connect_check_listen(cordon_error *error)
{
    static int listener;
    pthread_t thread;
    if ((listener = listen_on(AF_INET6)) < 0 && (listener = listen_on(AF_INET)) < 0)
        return fail_errno(error, "listen on port %d", CONNECT_CHECK_PORT);
    return thread_start(&thread, STACK_BYTES, answer, &listener, error);
}

int connect_check_run(const char *address, cordon_error *error)
{
    struct endpoint listener = { .port = CONNECT_CHECK_PORT };
    union socket_address to;
    int cause = 0;
    if (!address_parse(address, &listener.address))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not an address", address);
    socklen_t size = endpoint_to_socket(&listener, &to);
    AUTO_CLOSE int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fail_errno(error, "make a socket");
    bool reached = (connect(fd, &to.any, size) == 0 || errno == EINPROGRESS) &&
                   poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, CONNECT_TIMEOUT_MS) > 0 &&
                   getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof(cause) }) == 0 && cause == 0;
    dprintf(STDOUT_FILENO, "%s\n", reached ? CONNECT_CHECK_REACHED : CONNECT_CHECK_BLOCKED);
    return 0;
}
