#include "guest/linux/new_mounts.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/calls/caller.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

enum {
    NOT_NEW = MS_REMOUNT | MS_BIND | MS_MOVE | MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE,
    STACK_BYTES = 16 * 1024,
};

static const struct filesystem {
    const char *type;
    const char *shows; /* the namespace that it is a view of, or NULL */
} filesystems[] = { { "tmpfs", NULL }, { "devpts", NULL }, { "proc", "ns/pid" }, { "mqueue", "ns/ipc" } };

/* Of the caller's. The namespaces are in the order in which they are joined. */
enum place { USERS, MOUNTS, SHOWN, ROOT, FOLDER, PLACE_COUNT };

struct new_mount {
    const struct notification *call;
    const struct filesystem *filesystem;
    int places[PLACE_COUNT];
    char source[PATH_MAX], target[PATH_MAX], options[PATH_MAX];
    int result, cause; /* of the system call */
};

static void new_mount_close(struct new_mount *request)
{
    for (size_t i = 0; i < PLACE_COUNT; i++)
        close_fd(&request->places[i]);
}

/* These return 0 or an errno. */

static int read_type(struct new_mount *request, uint64_t address)
{
    char type[PATH_MAX];
    if (notify_read_path(request->call, address, type) < 0)
        return address && errno == EFAULT ? EFAULT : EINVAL;
    for (size_t i = 0; i < COUNT_OF(filesystems); i++)
        if (text_equal(type, filesystems[i].type))
            request->filesystem = &filesystems[i];
    return request->filesystem ? 0 : EPERM;
}

/* The descriptor that a path such as /proc/self/fd/5 names, which the child would take for its own; or AT_FDCWD. */
static int descriptor_named_by(const char *path)
{
    static const char folder[] = "self/fd/";
    const char *found = strstr(path, folder);
    const char *digits = found ? found + strlen(folder) : "";
    size_t length = strspn(digits, "0123456789");
    return length && length < 10 && !digits[length] ? (int)strtol(digits, NULL, 10) : AT_FDCWD;
}

static int read_mount(struct new_mount *request)
{
    const struct notification *call = request->call;
    stpcpy(request->source, "none");
    if ((call->args[0] && notify_read_path(call, call->args[0], request->source) < 0) ||
        notify_read_path(call, call->args[1], request->target) < 0 ||
        (call->args[4] && notify_read_path(call, call->args[4], request->options) < 0))
        return errno;
    int folder = descriptor_named_by(request->target);
    if (folder != AT_FDCWD)
        stpcpy(request->target, ".");
    if ((request->places[FOLDER] = caller_open_fd(call, folder)) < 0 ||
        (request->places[ROOT] = caller_open_link(call, "root", O_PATH)) < 0)
        return errno;
    return 0;
}

static int open_namespaces(struct new_mount *request)
{
    const char *const names[] = { [USERS] = "ns/user", [MOUNTS] = "ns/mnt", [SHOWN] = request->filesystem->shows };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && (request->places[i] = caller_open_link(request->call, names[i], O_RDONLY)) < 0)
            return errno;
    return 0;
}

static int join_caller(const struct new_mount *request)
{
    const int *places = request->places;
    for (size_t i = USERS; i <= SHOWN; i++)
        if (places[i] >= 0 && setns(places[i], 0) < 0)
            return errno;
    return places[ROOT] >= 0 && (fchdir(places[ROOT]) < 0 || chroot(".") < 0 || fchdir(places[FOLDER]) < 0) ? errno : 0;
}

static int make_call(void *argument)
{
    struct new_mount *request = argument;
    const struct notification *call = request->call;
    const char *type = request->filesystem->type;
    request->result = call->call == CALL_FSOPEN
                          ? fsopen(type, (unsigned)call->args[1])
                          : mount(request->source, request->target, type, call->args[3], request->options);
    request->cause = request->result < 0 ? errno : 0;
    return 0;
}

/* Only a further child is in the PID namespace that has been joined. It has gone before the caller goes on. */
static int make_call_in_child(struct new_mount *request)
{
    _Alignas(16) char stack[STACK_BYTES];
    request->cause = EINTR; /* if it is killed */
    pid_t pid = clone(make_call, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, request);
    if (pid < 0)
        return errno;
    waitpid(pid, NULL, 0);
    return request->cause;
}

static void serve(struct new_mount *request)
{
    const struct notification *call = request->call;
    int kept[PLACE_COUNT + 1] = { notify_listener_fd(call) };
    size_t count = 1;
    for (size_t i = 0; i < PLACE_COUNT; i++)
        if (request->places[i] >= 0)
            kept[count++] = request->places[i];
    close_all_but(kept, count);
    int cause = join_caller(request);
    if (!cause)
        cause = make_call_in_child(request);
    if (cause || call->call == CALL_MOUNT)
        notify_return(call, cause);
    else if (notify_return_fd(call, request->result, call->args[1] & FSOPEN_CLOEXEC) < 0)
        notify_return(call, errno);
}

static int start_child(const struct notification *call, uint64_t type_address)
{
    AUTO(new_mount_close) struct new_mount request = { call, .places = { -1, -1, -1, -1, -1 } };
    /* Whatever a nested sandbox has taken from its own commands stays taken. */
    if (caller_has_capability(call, CAP_SYS_ADMIN) <= 0)
        return EPERM;
    int cause = read_type(&request, type_address);
    if (cause || (call->call == CALL_MOUNT && (cause = read_mount(&request))) || (cause = open_namespaces(&request)))
        return cause;
    pid_t pid = fork();
    if (pid == 0) {
        serve(&request);
        _exit(0);
    }
    return pid < 0 ? errno : 0;
}

static void mount_for(const struct notification *call, uint64_t type_address)
{
    int cause = start_child(call, type_address);
    if (cause)
        notify_return(call, cause);
}

void new_mounts_on_mount(void *owner, const struct notification *call)
{
    uint64_t flags = call->args[3];
    (void)owner;
    /* The kernel drops this old mark, some of whose bits have since become flags. */
    if ((flags & MS_MGC_MSK) == MS_MGC_VAL)
        flags &= ~(uint64_t)MS_MGC_MSK;
    if (flags & NOT_NEW)
        notify_pass(call);
    else
        mount_for(call, call->args[2]);
}

void new_mounts_on_fsopen(void *owner, const struct notification *call)
{
    (void)owner;
    mount_for(call, call->args[0]);
}
