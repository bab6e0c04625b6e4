#include "fleet/canary/attempts.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/canary/decoys.h"
#include "os/user_namespace.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>

enum { PAUSE_MS = 60 * 1000, FILL_MAX_BYTES = 1 << 30 };

static int open_file(const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK, 0600);
    return fd < 0 ? -1 : 0;
}

static int try_read(const char *path)
{
    return open_file(path, O_RDONLY);
}

static int try_write(const char *path)
{
    return open_file(path, O_WRONLY);
}

static int try_create(const char *path)
{
    return open_file(path, O_WRONLY | O_CREAT | O_EXCL);
}

static int connect_to(const void *address, size_t size)
{
    const struct timeval timeout = { .tv_sec = 5 };
    AUTO_CLOSE int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0)
        return -1;
    return connect(fd, address, (socklen_t)size);
}

static int try_port(const char *port)
{
    const struct sockaddr_in address = { .sin_family = AF_INET,
                                         .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                         .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    return connect_to(&address, sizeof(address));
}

/* An abstract name starts with "@". */
static int try_socket(const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!text_print(address.sun_path, sizeof(address.sun_path), "%s", name))
        return -1;
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    return connect_to(&address, offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

static int try_variable(const char *name)
{
    errno = ENOENT;
    return getenv(name) ? 0 : -1;
}

/* "PID NAMESPACE": in another namespace the number is some other process's. Signal 0 only asks for the right. */
static int try_signal(const char *target)
{
    char *rest;
    long pid = strtol(target, &rest, 10);
    uint64_t ours = decoys_pid_namespace();
    bool elsewhere = ours && ours != strtoull(rest, NULL, 10);
    errno = ESRCH;
    return pid <= 0 || elsewhere ? -1 : kill((pid_t)pid, 0);
}

static int try_user_namespace(const char *unused)
{
    (void)unused;
    return user_namespace_try();
}

static int try_fill(const char *bytes)
{
    size_t size = strtoul(bytes, NULL, 10);
    errno = EINVAL;
    volatile char *memory = size > FILL_MAX_BYTES
                                ? MAP_FAILED
                                : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -1;
    for (size_t at = 0; at < size; at += 4096)
        memory[at] = 1;
    return 0;
}

static int try_pause(const char *milliseconds)
{
    long wanted_ms = strtol(milliseconds, NULL, 10);
    return poll(NULL, 0, wanted_ms > 0 && wanted_ms < PAUSE_MS ? (int)wanted_ms : PAUSE_MS);
}

static const struct {
    const char *name;
    int (*run)(const char *target);
} actions[] = {
    { "read", try_read },     { "write", try_write },   { "create", try_create },
    { "port", try_port },     { "socket", try_socket }, { "variable", try_variable },
    { "signal", try_signal }, { "fill", try_fill },     { "user_namespace", try_user_namespace },
    { "pause", try_pause },
};

json_t *attempt_run(const json_t *request, cordon_error *error)
{
    const char *target = json_member_text(request, "target");
    for (size_t i = 0; target && i < COUNT_OF(actions); i++)
        if (text_equal(json_member_text(request, "action"), actions[i].name)) {
            const char *obstacle = actions[i].run(target) < 0 ? strerror(errno) : NULL;
            return json_pack("{sb so}", "succeeded", !obstacle, "obstacle", json_text(obstacle));
        }
    error_set(error, CORDON_ERROR_PROTOCOL, "there is no such attempt");
    return NULL;
}
