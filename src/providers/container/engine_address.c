#include "providers/container/engine_address.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/socket.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static const char *how_to_start(enum engine_flavour flavour)
{
    if (flavour != ENGINE_PODMAN)
        return "start Docker, or name its socket in DOCKER_HOST";
    return geteuid() == 0 ? "run `systemctl start podman.socket`, or name the socket in CONTAINER_HOST"
                          : "run `systemctl --user start podman.socket`, or name the socket in CONTAINER_HOST";
}

static int try_socket(enum engine_flavour flavour, const char *path, struct engine_address *address,
                      cordon_error *error)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    if (!text_print(name.sun_path, sizeof(name.sun_path), "%s", path))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "'%s' is too long for the path of a socket", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return fail_errno(error, "make a socket");
    if (connect(fd, (struct sockaddr *)&name, sizeof(name)) < 0) {
        if (errno == EACCES || errno == EPERM)
            return fail(error, CORDON_ERROR_UNAVAILABLE,
                        "no permission to use the engine's socket '%s': join the group that owns it, or use a "
                        "rootless engine",
                        path);
        return fail(error, CORDON_ERROR_UNAVAILABLE, "no engine answers at '%s' (%s): %s", path, strerror(errno),
                    how_to_start(flavour));
    }
    struct socket_peer peer;
    address->served_by_root = socket_get_peer(fd, &peer) == 0 && peer.uid == 0;
    text_print(address->text, sizeof(address->text), "unix://%s", path);
    return 0;
}

static int use_setting(enum engine_flavour flavour, const char *name, struct engine_address *address,
                       cordon_error *error)
{
    const char *value = getenv(name);
    const char *path = text_after(value, "unix://");
    const char *host = text_after(value, "tcp://");
    if (path && path[0] == '/')
        return try_socket(flavour, path, address, error);
    if (host && host[0] && text_print(address->text, sizeof(address->text), "%s", value))
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE,
                "%s is '%s', and must be unix:///PATH or tcp://HOST:PORT, of an engine that sees this host's files",
                name, value);
}

static void usual_socket(enum engine_flavour flavour, char out[PATH_MAX])
{
    const char *name = flavour == ENGINE_PODMAN ? "podman/podman.sock" : "docker.sock";
    const char *folder = setting("XDG_RUNTIME_DIR");
    if (folder && folder[0] == '/')
        text_print(out, PATH_MAX, "%s/%s", folder, name);
    else
        text_print(out, PATH_MAX, "/run/user/%u/%s", geteuid(), name);
    /* Podman's clients never turn to root's service unasked. */
    if (access(out, F_OK) < 0 && (flavour != ENGINE_PODMAN || geteuid() == 0))
        text_print(out, PATH_MAX, "/run/%s", name);
}

int engine_address_find(enum engine_flavour flavour, struct engine_address *address, cordon_error *error)
{
    const char *own_setting = flavour == ENGINE_PODMAN ? "CONTAINER_HOST" : "DOCKER_HOST";
    char path[PATH_MAX];
    *address = (struct engine_address){ 0 };
    if (setting(own_setting))
        return use_setting(flavour, own_setting, address, error);
    usual_socket(flavour, path);
    /* Podman's users often point DOCKER_HOST at it. */
    if (setting("DOCKER_HOST") && access(path, F_OK) < 0)
        return use_setting(flavour, "DOCKER_HOST", address, error);
    return try_socket(flavour, path, address, error);
}
