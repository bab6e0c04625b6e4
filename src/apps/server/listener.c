#include "apps/server/listener.h"

#include "base/address.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/places.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

/* A server that was killed leaves its socket behind. */
static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    return probe >= 0 && lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 && errno == ECONNREFUSED;
}

static int open_unix(struct listener *listener, const char *path, cordon_error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!path[0] || !text_print(address.sun_path, sizeof(address.sun_path), "%s", path))
        return fail(error, CORDON_ERROR_INVALID, "a socket's path has 1 to %zu bytes, and '%s' does not: use --listen",
                    sizeof(address.sun_path) - 1, path);
    if (is_abandoned(&address))
        unlink(path);
    listener->fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        !(listener->path = realpath(path, NULL)) || chmod(path, 0660) < 0)
        return fail_errno(error, "listen on '%s'", path);
    listener->is_local = true;
    text_print(listener->address, sizeof(listener->address), "%s", path);
    return 0;
}

/* PORT and :PORT are on loopback, so that nothing is exposed by omission. */
static bool parse_endpoint(const char *text, struct endpoint *endpoint)
{
    char host[ADDRESS_TEXT_SIZE];
    uint64_t port;
    const char *colon = strrchr(text, ':');
    int length = colon ? (int)(colon - text) : 0;
    if (parse_count(colon ? colon + 1 : text, &port, NULL) < 0 || port > UINT16_MAX)
        return false;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (!text_print(host, sizeof(host), "%.*s", length - 2 * bracketed, text + bracketed))
        return false;
    *endpoint = (struct endpoint){ address_loopback_ipv4, (uint16_t)port };
    return !host[0] || text_equal(host, "localhost") ||
           (bracketed == (strchr(host, ':') != NULL) && address_parse(host, &endpoint->address));
}

static int open_tcp(struct listener *listener, const char *text, cordon_error *error)
{
    static const int on = 1;
    struct endpoint endpoint;
    union socket_address address;
    char host[ADDRESS_TEXT_SIZE];
    if (!parse_endpoint(text, &endpoint))
        return fail(error, CORDON_ERROR_INVALID,
                    "--listen: '%.200s' is not an address such as 127.0.0.1:8080, [::1]:8080 or unix:PATH", text);
    socklen_t size = endpoint_to_socket(&endpoint, &address);
    listener->fd = socket(address.any.sa_family, SOCKET_TYPE, 0);
    if (listener->fd < 0 || setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(listener->fd, &address.any, size) < 0 || getsockname(listener->fd, &address.any, &size) < 0 ||
        !endpoint_from_socket(&address, &endpoint))
        return fail_errno(error, "listen on %s", text);
    char shown[ENDPOINT_TEXT_SIZE];
    endpoint_format(address_format(&endpoint.address, host), endpoint.port, shown);
    text_print(listener->address, sizeof(listener->address), "%s", shown);
    listener->is_local = address_is_loopback(&endpoint.address);
    return 0;
}

int listener_open(struct listener *listener, const char *address, cordon_error *error)
{
    if (!address) {
        char state[PATH_MAX];
        char path[PATH_MAX];
        int status = place_state(state, error);
        if (status < 0)
            return status;
        return path_join(path, state, "server.sock") ? open_unix(listener, path, error)
                                                     : fail_errno(error, "listen in '%s'", state);
    }
    const char *path = text_after(address, "unix:");
    if (path || (strchr(address, '/') && !strstr(address, "://")))
        return open_unix(listener, path ? path : address, error);
    return open_tcp(listener, address, error);
}

void listener_close(struct listener *listener)
{
    if (listener->path)
        unlink(listener->path);
    free(take_pointer(&listener->path));
    close_fd(&listener->fd);
}
