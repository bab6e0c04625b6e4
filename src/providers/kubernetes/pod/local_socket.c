#include "providers/kubernetes/pod/local_socket.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { RETRY_US = 5000 };

static socklen_t local_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    text_print(address->sun_path, sizeof(address->sun_path), "%s", name);
    if (name[0] == '@')
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

int local_socket_listen(const char *name, cordon_error *error)
{
    struct sockaddr_un address;
    socklen_t size = local_address(name, &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (name[0] != '@')
        unlink(name);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, 4) < 0)
        return fail_errno(error, "listen on '%s'", name);
    return take_fd(&fd);
}

int local_socket_connect(const char *name, uint64_t timeout_ms, cordon_error *error)
{
    struct sockaddr_un address;
    socklen_t size = local_address(name, &address);
    for (uint64_t deadline_ms = clock_now_ms() + timeout_ms;; usleep(RETRY_US)) {
        AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0)
            return take_fd(&fd);
        if ((errno != ENOENT && errno != ECONNREFUSED) || clock_now_ms() > deadline_ms)
            return fail_errno(error, "connect to '%s'", name);
    }
}
