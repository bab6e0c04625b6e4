/* The container beside the sandbox's, and the first moments of the sandbox's own. */
#include "base/path.h"
#include "base/scope.h"
#include "os/clock.h"
#include "os/linux/landlock.h"
#include "protocol/tree.h"
#include "providers/kubernetes/pod/modes.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

enum { MEETING_PATIENCE_MS = 120 * 1000, GUEST_END_PATIENCE_MS = 20 * 1000 };

int relay_enter(const char *guest_path, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(strings_free) struct strings variables = { 0 };
    struct message greeting = { 0 };
    if (getpid() != 1)
        return fail(error, CORDON_ERROR_REFUSED, "the sandbox's container has no PID namespace of its own");
    int cgroups = open("/sys/fs/cgroup", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroups >= 0)
        message_add_fd(&greeting, cgroups);
    for (char **variable = environ; *variable; variable++)
        strings_add(&variables, *variable);
    buffer_put_u8(&body, (uint8_t)landlock_abi());
    buffer_put_strings(&body, &variables);
    int door = local_connect(DOOR_SOCKET, MEETING_PATIENCE_MS, error);
    int status = door < 0 ? door : message_send(door, &greeting, &body, MEETING_PATIENCE_MS, error);
    if (status < 0)
        return status;
    umask(022);
    if (dup2(door, STDIN_FILENO) >= 0 && dup2(door, STDOUT_FILENO) >= 0)
        execve(guest_path, (char *[]){ "cordon-guest", "stream", NULL }, (char *[]){ NULL });
    return fail_errno(error, "start the guest");
}

/* The sandbox's image may first have to be pulled. */
static int meet_guest(struct post *post, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message greeting = { 0 };
    AUTO_CLOSE int door = local_listen(DOOR_SOCKET, error);
    if (door < 0)
        return door;
    if (poll(&(struct pollfd){ .fd = door, .events = POLLIN }, 1, POD_MAX_START_MS) == 0)
        return fail(error, CORDON_ERROR_TIMEOUT, "the sandbox's container never started");
    if ((post->guest = accept4(door, NULL, NULL, SOCK_CLOEXEC)) < 0)
        return fail_errno(error, "meet the guest");
    int status = message_receive(post->guest, &greeting, &storage, MEETING_PATIENCE_MS, error);
    if (status < 0)
        return status;
    post->cgroups = message_take_fd(&greeting, 0);
    meter_put_limits(post->cgroups, &post->report);
    buffer_add(&post->report, greeting.body.at, greeting.body.left);
    return 0;
}

static int tell_usage(struct post *post, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct usage usage = meter_usage(post->cgroups);
    buffer_put_u64(&body, (uint64_t)usage.cpu_us);
    buffer_put_u64(&body, (uint64_t)usage.peak_memory_bytes);
    buffer_put_u64(&body, (uint64_t)usage.oom_kills);
    buffer_put_u64(&body, (uint64_t)usage.refused_forks);
    return files_send_body(&post->service, POD_USAGE, &body, error);
}

/* The relay is not root, and so must first open what a command has closed to its owner. */
static bool open_up(void *top, const char *relative)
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
static int send_back(struct post *post, const char *path, cordon_error *error)
{
    char top[PATH_MAX];
    shutdown(post->guest, SHUT_WR);
    poll(&(struct pollfd){ .fd = post->guest, .events = POLLRDHUP }, 1, GUEST_END_PATIENCE_MS);
    if (!path_join(top, POD_VOLUME, path))
        return fail_errno(error, "find the workspace");
    open_up(POD_VOLUME, path);
    const struct tree_options options = { .wanted = open_up, .owner = top };
    return tree_send(&post->service, AT_FDCWD, top, "the workspace", &options, error);
}

static int obey(struct post *post, cordon_error *error)
{
    struct cursor *body = &post->service.message.body;
    int type = files_receive(&post->service, error);
    uint64_t left_ms;
    switch (type) {
    case POD_REPORT:
        return files_send_body(&post->service, POD_REPORT, &post->report, error);
    case POD_USAGE:
        return tell_usage(post, error);
    case POD_DEADLINE:
        left_ms = cursor_u64(body);
        post->deadline_ms = left_ms ? clock_now_ms() + left_ms : 0;
        return files_send(&post->service, POD_DEADLINE, NULL, 0, error);
    case POD_SEND_BACK:
        return send_back(post, cursor_string(body), error);
    default:
        return type < 0 ? type : files_unexpected(&post->service.message, error);
    }
}

int relay_run(uint64_t patience_ms, cordon_error *error)
{
    static struct post post;
    post.patience_ms = patience_ms;
    int status = meet_guest(&post, error);
    return status < 0 ? status : post_hold(&post, obey, error);
}
