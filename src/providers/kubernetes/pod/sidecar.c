#include "providers/kubernetes/pod/sidecar.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/clock.h"
#include "os/kernel.h"
#include "protocol/tree.h"
#include "providers/common/usage_report.h"
#include "providers/kubernetes/pod/local_socket.h"
#include "providers/kubernetes/pod/own_cgroup.h"
#include "providers/kubernetes/pod/pod_server.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

enum { HELLO_TIMEOUT_MS = 120 * 1000, GUEST_END_TIMEOUT_MS = 20 * 1000 };

#define GUEST_SOCKET "@cordon-guest" /* closed before any command runs */

int sidecar_enter_sandbox(const char *guest_path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(strings_free) struct strings variables = { 0 };
    struct message hello = { 0 };
    if (getpid() != 1)
        return fail(error, CORDON_ERROR_REFUSED, "the sandbox's container has no PID namespace of its own");
    int cgroups = open("/sys/fs/cgroup", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroups >= 0)
        message_add_fd(&hello, cgroups);
    for (char **variable = environ; *variable; variable++)
        strings_add(&variables, *variable);
    buffer_put_u8(&body, (uint8_t)kernel_landlock_abi());
    buffer_put_strings(&body, &variables);
    int socket_fd = local_socket_connect(GUEST_SOCKET, HELLO_TIMEOUT_MS, error);
    int status = socket_fd < 0 ? socket_fd : message_send(socket_fd, &hello, &body, HELLO_TIMEOUT_MS, error);
    if (status < 0)
        return status;
    umask(022);
    if (dup2(socket_fd, STDIN_FILENO) >= 0 && dup2(socket_fd, STDOUT_FILENO) >= 0)
        execve(guest_path, (char *[]){ "cordon-guest", "stream", NULL }, (char *[]){ NULL });
    return fail_errno(error, "start Cordon inside the sandbox");
}

/* The sandbox's image may first have to be pulled. */
static int accept_guest(struct pod_server *server, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message hello = { 0 };
    AUTO_CLOSE int socket_fd = local_socket_listen(GUEST_SOCKET, error);
    if (socket_fd < 0)
        return socket_fd;
    if (poll(&(struct pollfd){ .fd = socket_fd, .events = POLLIN }, 1, POD_MAX_START_MS) == 0)
        return fail(error, CORDON_ERROR_TIMEOUT, "the sandbox's container never started");
    if ((server->guest = accept4(socket_fd, NULL, NULL, SOCK_CLOEXEC)) < 0)
        return fail_errno(error, "connect to Cordon inside the sandbox");
    int status = message_receive(server->guest, &hello, &storage, HELLO_TIMEOUT_MS, error);
    if (status < 0)
        return status;
    server->cgroups = message_take_fd(&hello, 0);
    own_cgroup_put_limits(server->cgroups, &server->report);
    buffer_add(&server->report, hello.body.at, hello.body.left);
    return 0;
}

static int tell_usage(struct pod_server *server, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    usage_report_put(&body, own_cgroup_usage(server->cgroups));
    return files_send_body(&server->service, POD_USAGE, &body, error);
}

/* The relay is not root, and so must first open what a command has closed to its owner. */
static bool make_readable(void *top, const char *relative)
{
    char path[PATH_MAX];
    struct stat status;
    if (!path_join(path, top, relative) || lstat(path, &status) < 0 || S_ISLNK(status.st_mode))
        return true;
    mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((status.st_mode & needed) != needed)
        chmod(path, (status.st_mode & 0777) | needed);
    return true;
}

/* A guest whose stream ends kills and reaps every process before it exits. */
static int send_back(struct pod_server *server, const char *path, cordon_error *error)
{
    char top[PATH_MAX];
    shutdown(server->guest, SHUT_WR);
    poll(&(struct pollfd){ .fd = server->guest, .events = POLLRDHUP }, 1, GUEST_END_TIMEOUT_MS);
    if (!path_join(top, POD_VOLUME, path))
        return fail_errno(error, "find the workspace");
    make_readable(POD_VOLUME, path);
    const struct tree_options options = { .wanted = make_readable, .owner = top };
    return tree_send(&server->service, AT_FDCWD, top, "the workspace", &options, error);
}

static int serve_request(struct pod_server *server, cordon_error *error)
{
    struct cursor *body = &server->service.message.body;
    int type = files_receive(&server->service, error);
    uint64_t left_ms;
    switch (type) {
    case POD_REPORT:
        return files_send_body(&server->service, POD_REPORT, &server->report, error);
    case POD_USAGE:
        return tell_usage(server, error);
    case POD_DEADLINE:
        left_ms = cursor_u64(body);
        server->deadline_ms = left_ms ? clock_now_ms() + left_ms : 0;
        return files_send(&server->service, POD_DEADLINE, NULL, 0, error);
    case POD_SEND_BACK:
        return send_back(server, cursor_string(body), error);
    default:
        return type < 0 ? type : files_unexpected(&server->service.message, error);
    }
}

int sidecar_run(uint64_t timeout_ms, cordon_error *error)
{
    static struct pod_server server;
    server.timeout_ms = timeout_ms;
    int status = accept_guest(&server, error);
    return status < 0 ? status : pod_server_run(&server, serve_request, error);
}
