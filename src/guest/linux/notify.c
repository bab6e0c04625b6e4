#include "guest/linux/notify.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/process.h"
#include "os/socket.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { SMALLEST_PAGE_BYTES = 4096, STATUS_MAX_BYTES = 64 * 1024 };

/* One for a one-shot sandbox's command, or for each slot of a long-lived one. */
struct listener {
    struct listener *next;
    uint64_t number;
    struct watch watch;
};

/* The guest has one thread. */
static struct {
    struct loop *loop;
    struct {
        notify_handler *run;
        void *owner;
    } handlers[NOTIFIED_CALL_COUNT];
    uint32_t calls, handled; /* a bit for each that is registered, and each of those that has a handler */
    bool required;
    int sender; /* commands send their listeners on it */
    struct watch receiver;
    struct listener *listeners;
    uint64_t last_number;
} dispatcher;

/* Fails with EBADF once every process under that listener has ended. */
static int control(const struct notification *notification, unsigned long request, void *argument)
{
    const struct listener *listener = dispatcher.listeners;
    while (listener && listener->number != notification->listener)
        listener = listener->next;
    return ioctl(listener ? listener->watch.fd : -1, request, argument);
}

/* This fails only if the caller no longer waits. */
static void answer(const struct notification *notification, struct seccomp_notif_resp response)
{
    response.id = notification->id;
    (void)control(notification, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void notify_continue(const struct notification *notification)
{
    answer(notification, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void notify_return(const struct notification *notification, int cause)
{
    answer(notification, (struct seccomp_notif_resp){ .error = -cause });
}

void notify_return_number(const struct notification *notification, int number)
{
    answer(notification, (struct seccomp_notif_resp){ .val = number });
}

int notify_add_fd(const struct notification *notification, int fd, bool close_on_exec)
{
    struct seccomp_notif_addfd addition = { .id = notification->id,
                                            .srcfd = (uint32_t)fd,
                                            .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };
    return control(notification, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
}

bool notify_is_waiting(const struct notification *notification)
{
    return control(notification, SECCOMP_IOCTL_NOTIF_ID_VALID, &(uint64_t){ notification->id }) == 0;
}

/* Docker's own filter refuses process_vm_readv and process_vm_writev in some versions, but leaves this file. */
static ssize_t use_memory_file(const struct notification *notification, int access, uint64_t address, void *bytes,
                               size_t size)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/mem", notification->thread);
    AUTO_CLOSE int memory = open(path, access | O_CLOEXEC);
    if (memory < 0 || !notify_is_waiting(notification))
        return -1;
    ssize_t moved =
        access == O_RDONLY ? pread(memory, bytes, size, (off_t)address) : pwrite(memory, bytes, size, (off_t)address);
    if (moved < 0)
        errno = EFAULT;
    return moved;
}

static bool was_refused(ssize_t result)
{
    return result < 0 && (errno == EPERM || errno == ENOSYS);
}

/* Up to a page's worth. The second part may lie in a page that is not mapped, which only shortens the read. */
static ssize_t read_memory(const struct notification *notification, uint64_t address, void *out, size_t size)
{
    size_t first = SMALLEST_PAGE_BYTES - address % SMALLEST_PAGE_BYTES;
    first = first < size ? first : size;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): addresses in another process */
    struct iovec remote[] = { { (void *)address, first }, { (void *)(address + first), size - first } };
    ssize_t got = process_vm_readv(notification->thread, &(struct iovec){ out, size }, 1, remote, COUNT_OF(remote), 0);
    if (was_refused(got))
        return use_memory_file(notification, O_RDONLY, address, out, size);
    return got < 0 || !notify_is_waiting(notification) ? -1 : got;
}

int notify_read(const struct notification *notification, uint64_t address, void *out, size_t size)
{
    ssize_t got = read_memory(notification, address, out, size);
    if (got >= 0 && (size_t)got < size)
        errno = EFAULT;
    return got >= 0 && (size_t)got == size ? 0 : -1;
}

int notify_read_path(const struct notification *notification, uint64_t address, char out[PATH_MAX])
{
    ssize_t got = read_memory(notification, address, out, PATH_MAX);
    if (got < 0 || memchr(out, '\0', (size_t)got))
        return got < 0 ? -1 : 0;
    errno = got == PATH_MAX ? ENAMETOOLONG : EFAULT;
    return -1;
}

int notify_write(const struct notification *notification, uint64_t address, const void *bytes, size_t size)
{
    const struct iovec local = { (void *)bytes, size };
    const struct iovec remote = { (void *)address, size }; /* NOLINT(performance-no-int-to-ptr) */
    ssize_t put =
        notify_is_waiting(notification) ? process_vm_writev(notification->thread, &local, 1, &remote, 1, 0) : -1;
    if (was_refused(put))
        put = use_memory_file(notification, O_WRONLY, address, (void *)bytes, size);
    if (put >= 0 && (size_t)put < size)
        errno = EFAULT;
    return put >= 0 && (size_t)put == size ? 0 : -1;
}

/* A pidfd is a whole process's, and a notification names a thread. */
static pid_t process_of(pid_t thread)
{
    AUTO(buffer_free) struct buffer status = { 0 };
    char path[64];
    text_print(path, sizeof(path), "/proc/%d/status", thread);
    const char *line = file_read(AT_FDCWD, path, STATUS_MAX_BYTES, &status) == 0 && status.data
                           ? strstr(status.data, "\nTgid:")
                           : NULL;
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : thread;
}

int notify_copy_fd(const struct notification *notification, int fd)
{
    AUTO_CLOSE int process = process_open(notification->thread);
    if (process < 0)
        process = process_open(process_of(notification->thread));
    return process < 0 || !notify_is_waiting(notification) ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

int notify_open_fd(const struct notification *notification, int fd)
{
    char path[64];
    if (fd == AT_FDCWD)
        text_print(path, sizeof(path), "/proc/%d/cwd", notification->thread);
    else
        text_print(path, sizeof(path), "/proc/%d/fd/%d", notification->thread, fd);
    AUTO_CLOSE int opened = open(path, O_PATH | O_CLOEXEC);
    if (opened < 0 && errno == ENOENT)
        errno = EBADF;
    return opened < 0 || !notify_is_waiting(notification) ? -1 : take_fd(&opened);
}

static int take_arguments(struct notification *notification, const struct seccomp_data *data, unsigned packed_count)
{
    uint32_t packed[COUNT_OF(notification->args)] = { 0 };
    if (packed_count && notify_read(notification, (uint32_t)data->args[1], packed, packed_count * sizeof(*packed)) < 0)
        return -1;
    /* The kernel ignores the upper halves of a 32-bit call's registers, but reports them. */
    uint64_t mask = data->arch & __AUDIT_ARCH_64BIT ? UINT64_MAX : UINT32_MAX;
    for (size_t i = 0; i < COUNT_OF(packed); i++)
        notification->args[i] = packed_count ? packed[i] : data->args[i] & mask;
    return 0;
}

static void dispatch(const struct listener *listener, const struct seccomp_notif *request)
{
    unsigned packed_count = 0;
    int call = notify_filter_identify(&request->data, &packed_count);
    struct notification notification = {
        .call = (enum notified_call)call, .thread = (pid_t)request->pid, .id = request->id, .listener = listener->number
    };
    if (call < 0 || !dispatcher.handlers[call].run)
        notify_return(&notification, ENOSYS);
    else if (take_arguments(&notification, &request->data, packed_count) < 0)
        notify_return(&notification, errno);
    else
        dispatcher.handlers[call].run(dispatcher.handlers[call].owner, &notification);
}

static void remove_listener(struct listener *listener)
{
    struct listener **link = &dispatcher.listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
    watch_stop(&listener->watch);
    close(listener->watch.fd);
    free(listener);
}

/* Receiving fails when the caller has been interrupted meanwhile. */
static void on_listener(void *owner, short revents)
{
    struct listener *listener = owner;
    struct seccomp_notif request = { 0 };
    if (revents & POLLHUP)
        remove_listener(listener);
    else if ((revents & POLLIN) && ioctl(listener->watch.fd, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0)
        dispatch(listener, &request);
}

/* A listener that cannot be kept is closed, and its calls then fail with ENOSYS. */
static void receive_listener(void *owner, short revents)
{
    int fds[SOCKET_MAX_FDS];
    size_t count = 0;
    (void)owner;
    (void)revents;
    if (socket_receive(dispatcher.receiver.fd, &(char){ 0 }, 1, fds, &count) < 0 || count != 1)
        return;
    AUTO_CLOSE int fd = fds[0];
    struct listener *listener = malloc(sizeof(*listener));
    if (!listener)
        return;
    *listener = (struct listener){ .next = dispatcher.listeners,
                                   .number = ++dispatcher.last_number,
                                   .watch = { .ready = on_listener, .owner = listener } };
    dispatcher.listeners = listener;
    watch_set(dispatcher.loop, &listener->watch, take_fd(&fd), POLLIN);
}

int notify_register(struct loop *loop, enum notified_call call, enum notify_need need, notify_handler *handler,
                    void *owner, cordon_error *error)
{
    int ends[2];
    if (dispatcher.handlers[call].run)
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox was asked twice to watch one system call");
    if (!dispatcher.calls) {
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
            return fail_errno(error, "prepare to watch the commands' system calls");
        dispatcher.loop = loop;
        dispatcher.sender = ends[1];
        dispatcher.receiver.ready = receive_listener;
        watch_set(loop, &dispatcher.receiver, ends[0], POLLIN);
    }
    dispatcher.handlers[call].run = handler;
    dispatcher.handlers[call].owner = owner;
    dispatcher.calls |= 1U << call;
    dispatcher.handled |= handler ? 1U << call : 0;
    dispatcher.required |= need == NOTIFY_REQUIRED;
    return 0;
}

/* Linux 5.9 brought close_range together with the last thing that is needed here, adding a descriptor. */
static bool has_whole_interface(void)
{
    return syscall(SYS_close_range, 1, 0, 0) < 0 && errno == EINVAL;
}

int notify_enter(void)
{
    struct notify_program program;
    if (!dispatcher.calls)
        return 0;
    notify_filter_write(&program, THIS_MACHINE, dispatcher.calls, dispatcher.handled);
    AUTO_CLOSE int listener = notify_filter_listen(&program, true);
    if (listener < 0 && errno == EINVAL && !dispatcher.required && has_whole_interface())
        listener = notify_filter_listen(&program, false);
    if (listener >= 0)
        return socket_send(dispatcher.sender, "", 1, &listener, 1) < 0 ? -1 : 0;
    if (dispatcher.required || (errno != EINVAL && errno != EBUSY && errno != ENOSYS))
        return -1;
    return dispatcher.calls & notify_filter_guarded_calls() ? notify_filter_load_defaults(dispatcher.calls) : 0;
}
