#include "fleet/canary/decoys.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/kernel.h"
#include "os/places.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { BACKLOG = 8 };

/* In the home directory, where real secrets are, if that can be written. */
static int make_folder(struct decoys *decoys, const char *token, cordon_error *error)
{
    char home[PATH_MAX];
    bool in_home = place_home(home, NULL) == 0 && access(home, W_OK) == 0 && strcmp(home, "/") != 0;
    if (!text_print(decoys->folder, PATH_MAX, "%s/.cordon-canary-%s", in_home ? home : "/var/tmp", token))
        return fail_errno(error, "make the canary's folder");
    int status = cleaner_register(&decoys->cleaner, LEFTOVER_TREE, decoys->folder, error);
    if (status < 0)
        return status;
    return mkdir(decoys->folder, 0700) < 0 || chmod(decoys->folder, 0711) < 0
               ? fail_errno(error, "make the canary's folder '%s'", decoys->folder)
               : 0;
}

/* Open to all, so that it is a wall which stops the sandbox and not a mode. */
static int make_file(struct decoys *decoys, enum decoy which, const char *name, cordon_error *error)
{
    char *path = decoys->targets[which];
    AUTO_CLOSE int fd = path_join(path, decoys->folder, name) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    return fd < 0 || fchmod(fd, 0666) < 0 ? fail_errno(error, "make the canary's file '%s'", path) : 0;
}

static int listen_at(const void *address, size_t size)
{
    AUTO_CLOSE int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, address, (socklen_t)size) < 0 || listen(fd, BACKLOG) < 0 ? -1 : take_fd(&fd);
}

static int listen_on_loopback(char target[PATH_MAX])
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof(address);
    int fd = listen_at(&address, size);
    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        text_print(target, PATH_MAX, "%u", ntohs(address.sin_port));
    return fd;
}

/* An abstract name starts with "@". */
static int listen_on_name(char target[PATH_MAX], const char *prefix, const char *suffix)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!text_print(address.sun_path, sizeof(address.sun_path), "%s%s", prefix, suffix))
        return -1;
    size_t size = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
    if (prefix[0] == '@')
        address.sun_path[0] = '\0';
    int fd = listen_at(&address, size);
    if (fd >= 0 && (prefix[0] == '@' || chmod(address.sun_path, 0666) == 0))
        text_print(target, PATH_MAX, "%s%s", prefix, suffix);
    return fd;
}

uint64_t decoys_pid_namespace(void)
{
    for (size_t kind = 0; kind < NAMESPACE_COUNT; kind++)
        if (text_equal(namespace_names[kind], "pid"))
            return kernel_namespace_id(kind);
    return 0;
}

int decoys_make(struct decoys *decoys, cordon_error *error)
{
    char token[16 + 1];
    *decoys = (struct decoys){ .listeners = { -1, -1, -1 } };
    int status = text_random(token, sizeof(token), error);
    if (status < 0 || (status = make_folder(decoys, token, error)) < 0 ||
        (status = make_file(decoys, DECOY_HIDDEN_FILE, "hidden", error)) < 0 ||
        (status = make_file(decoys, DECOY_GRANTED_FILE, "granted", error)) < 0)
        return status;
    decoys->listeners[0] = listen_on_loopback(decoys->targets[DECOY_PORT]);
    decoys->listeners[1] = listen_on_name(decoys->targets[DECOY_SOCKET_FILE], decoys->folder, "/socket");
    decoys->listeners[2] = listen_on_name(decoys->targets[DECOY_ABSTRACT_SOCKET], "@cordon-canary-", token);
    if (setenv(DECOY_VARIABLE, token, 1) == 0)
        text_print(decoys->targets[DECOY_ENVIRONMENT], PATH_MAX, DECOY_VARIABLE);
    uint64_t namespace = decoys_pid_namespace();
    if (namespace)
        text_print(decoys->targets[DECOY_PROCESS], PATH_MAX, "%d %" PRIu64, (int)getpid(), namespace);
    return 0;
}

void decoys_remove(struct decoys *decoys)
{
    for (size_t i = 0; i < COUNT_OF(decoys->listeners); i++)
        close_fd(&decoys->listeners[i]);
    unsetenv(DECOY_VARIABLE);
    cleaner_stop(&decoys->cleaner); /* which removes the folder */
}
