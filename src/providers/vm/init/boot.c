#include "providers/vm/init/boot.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "providers/vm/init/init.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { DEVICE_ATTEMPTS = 6000, DEVICE_PAUSE_MS = 5, RELAY_BYTES = 32 * 1024 };

int boot_mount(const char *type, const char *target, unsigned long flags, const char *options, cordon_error *error)
{
    if ((mkdir(target, 0755) < 0 && errno != EEXIST) || mount(type, target, type, flags, options) < 0)
        return fail_errno(error, "mount %s on '%s' in the virtual machine", type, target);
    return 0;
}

int boot_wait_for_device(const char *path, cordon_error *error)
{
    for (int i = 0; i < DEVICE_ATTEMPTS; i++, poll(NULL, 0, DEVICE_PAUSE_MS))
        if (access(path, F_OK) == 0)
            return 0;
    return fail_errno(error, "find %s in the virtual machine", path);
}

static int load_modules(cordon_error *error)
{
    for (size_t i = 0;; i++) {
        char name[32];
        text_print(name, sizeof(name), "/" INITRAMFS_MODULE, i);
        AUTO_CLOSE int module = open(name, O_RDONLY | O_CLOEXEC);
        if (module < 0)
            return 0;
        if (syscall(SYS_finit_module, module, "", 0) < 0 && errno != EEXIST)
            return fail_errno(error, "load the image's %s, which must be of its kernel", name + 1);
    }
}

/* Until the driver has heard that the host is connected, a read would give the end of the stream. */
static int open_port(int number, int flags, cordon_error *error)
{
    char path[32];
    text_print(path, sizeof(path), "/dev/vport0p%d", number);
    if (boot_wait_for_device(path, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    AUTO_CLOSE int port = open(path, O_RDWR | O_CLOEXEC | flags);
    for (int i = 0; port >= 0 && i < DEVICE_ATTEMPTS; i++, poll(NULL, 0, DEVICE_PAUSE_MS))
        if (poll(&(struct pollfd){ .fd = port }, 1, 0) == 0)
            return take_fd(&port);
    return fail_errno(error, "connect to %s", path);
}

/* Messages need a socket, which a port is not. */
static pid_t start_relay(int from, int to, int unused)
{
    static char bytes[RELAY_BYTES];
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    close(unused);
    for (ssize_t size; (size = read(from, bytes, sizeof(bytes))) > 0 && write_all(to, bytes, (size_t)size) == 0;)
        continue;
    shutdown(to, SHUT_WR);
    _exit(0);
}

int boot_start(struct init *init, cordon_error *error)
{
    int pair[2];
    int status = boot_mount("devtmpfs", "/dev", MS_NOSUID, NULL, error);
    if (status < 0 || (status = load_modules(error)) < 0)
        return status;
    AUTO_CLOSE int port = open_port(PORT_SERVICE, 0, error);
    if (port < 0)
        return port;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 || start_relay(port, pair[1], pair[0]) < 0 ||
        (init->relay = start_relay(pair[1], port, pair[0])) < 0)
        return fail_errno(error, "relay the service port");
    close(pair[1]);
    init->service.socket = pair[0];
    init->channel = open_port(PORT_CHANNEL, O_NONBLOCK, error);
    return init->channel < 0 ? init->channel : 0;
}
