#include "guest/linux/calls/notify.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/cpu_pin.h"
#include "os/socket.h"
#include "os/wait.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum { SMALLEST_PAGE_BYTES = 4096, USUAL_PATH_BYTES = 256, MAX_HANDLERS = 4, MAX_QUEUED_CALLS = 256 };

/* One for a one-shot sandbox's command, or for each slot of a long-lived one. */
struct listener {
    struct listener *next;
    uint64_t number;
    uint32_t slot;
    struct watch watch; /* stopped while the queue is full */
    bool has_ended;
};

/* Before Linux 7.4, a signal ends a call that has not been received with EINTR, which no program expects of mkdir. So
 * calls are received as early as can be, also while a handler waits, and wait for their turn here. */
static struct {
    struct queued_call {
        struct listener *listener; /* NULL once that has ended */
        struct seccomp_notif request;
    } calls[MAX_QUEUED_CALLS];
    size_t first, count;
    bool listeners_need_care; /* one has ended, or has been stopped */
    struct timer turn;
} queue;

/* The guest has one thread. */
static struct {
    struct loop *loop;
    struct {
        notify_handler *run;
        void *owner;
    } handlers[NOTIFIED_CALL_COUNT][MAX_HANDLERS]; /* the first registered comes first */
    uint8_t handler_counts[NOTIFIED_CALL_COUNT];
    struct notify_levels levels;
    void (*slot_ended)(uint32_t slot);
    bool required;
    int sender; /* commands send their listeners on it */
    struct watch receiver;
    struct listener *listeners;
    uint64_t last_number;
} dispatcher;

int notify_listener_fd(const struct notification *notification)
{
    const struct listener *listener = dispatcher.listeners;
    while (listener && listener->number != notification->listener)
        listener = listener->next;
    return listener ? listener->watch.fd : -1;
}

/* Fails with EBADF once every process under that listener has ended. */
static int control(const struct notification *notification, unsigned long request, void *argument)
{
    return ioctl(notify_listener_fd(notification), request, argument);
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

void notify_pass(const struct notification *notification)
{
    struct notification passed = *notification;
    if (passed.handler-- == 0)
        notify_continue(notification);
    else
        dispatcher.handlers[passed.call][passed.handler].run(dispatcher.handlers[passed.call][passed.handler].owner,
                                                             &passed);
}

static int add_fd(const struct notification *notification, int fd, int number, bool close_on_exec, uint32_t flags)
{
    struct seccomp_notif_addfd addition = { .id = notification->id,
                                            .flags = flags,
                                            .srcfd = (uint32_t)fd,
                                            .newfd = (uint32_t)number,
                                            .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };
    return control(notification, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
}

/* The caller is woken to take the descriptor, and wakes the guest in turn. Unlike a call and its answer, neither of
 * these hands the CPU over. The caller has its own CPUs back before it runs any code of its own. */
int notify_add_fd(const struct notification *notification, int fd, bool close_on_exec)
{
    AUTO(cpu_pin_release) struct cpu_pin own;
    AUTO(cpu_pin_release) struct cpu_pin caller;
    cpu_pin_set(&own, 0);
    cpu_pin_set(&caller, notification->thread);
    return add_fd(notification, fd, 0, close_on_exec, 0);
}

int notify_return_fd(const struct notification *notification, int fd, bool close_on_exec)
{
    return add_fd(notification, fd, 0, close_on_exec, SECCOMP_ADDFD_FLAG_SEND);
}

int notify_return_fd_as(const struct notification *notification, int fd, int number, bool close_on_exec)
{
    return add_fd(notification, fd, number, close_on_exec, SECCOMP_ADDFD_FLAG_SEND | SECCOMP_ADDFD_FLAG_SETFD);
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
    ssize_t got = read_memory(notification, address, out, USUAL_PATH_BYTES);
    if (got == USUAL_PATH_BYTES && !memchr(out, '\0', USUAL_PATH_BYTES))
        got = read_memory(notification, address, out, PATH_MAX);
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
    struct notification notification = { .call = (enum notified_call)call,
                                         .narrow = !(request->data.arch & __AUDIT_ARCH_64BIT),
                                         .thread = (pid_t)request->pid,
                                         .slot = listener->slot,
                                         .id = request->id,
                                         .listener = listener->number,
                                         .handler = call < 0 ? 0 : dispatcher.handler_counts[call] };
    if (!notification.handler)
        notify_return(&notification, ENOSYS);
    else if (take_arguments(&notification, &request->data, packed_count) < 0)
        notify_return(&notification, errno);
    else
        notify_pass(&notification);
}

static void remove_listener(struct listener *listener)
{
    struct listener **link = &dispatcher.listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
    for (size_t i = 0; i < queue.count; i++) {
        struct queued_call *call = &queue.calls[(queue.first + i) % MAX_QUEUED_CALLS];
        call->listener = call->listener == listener ? NULL : call->listener;
    }
    close(listener->watch.fd);
    if (dispatcher.slot_ended)
        dispatcher.slot_ended(listener->slot);
    free(listener);
}

static void tend_listeners(void)
{
    queue.listeners_need_care = false;
    for (struct listener *listener = dispatcher.listeners, *next; listener; listener = next) {
        next = listener->next;
        if (listener->has_ended)
            remove_listener(listener);
        else
            watch_set(dispatcher.loop, &listener->watch, listener->watch.fd, POLLIN);
    }
}

/* One call for each turn of the loop, which receives what has come meanwhile. */
static void on_turn(void *owner)
{
    (void)owner;
    if (queue.listeners_need_care)
        tend_listeners();
    if (!queue.count)
        return;
    const struct queued_call call = queue.calls[queue.first];
    queue.first = --queue.count ? (queue.first + 1) % MAX_QUEUED_CALLS : 0;
    if (call.listener)
        dispatch(call.listener, &call.request);
    if (queue.count)
        timer_start(dispatcher.loop, &queue.turn, 0);
}

/* Returns whether another call waits. Receiving fails when the caller has been interrupted meanwhile. */
static bool receive_call(struct listener *listener)
{
    struct queued_call *call = &queue.calls[(queue.first + queue.count) % MAX_QUEUED_CALLS];
    struct pollfd more = { .fd = listener->watch.fd, .events = POLLIN };
    *call = (struct queued_call){ .listener = listener };
    queue.count += ioctl(more.fd, SECCOMP_IOCTL_NOTIF_RECV, &call->request) == 0;
    return wait_any(&more, 1, 0) > 0 && more.revents == POLLIN;
}

/* It may run within a handler, and so leaves all else to on_turn. */
static void on_listener(void *owner, short revents)
{
    struct listener *listener = owner;
    bool has_call = revents == POLLIN;
    while (has_call && queue.count < MAX_QUEUED_CALLS)
        has_call = receive_call(listener);
    listener->has_ended = revents & POLLHUP;
    if (has_call || listener->has_ended) {
        watch_stop(&listener->watch);
        queue.listeners_need_care = true;
    }
    timer_start(dispatcher.loop, &queue.turn, 0);
}

/* A listener that cannot be kept is closed, and its calls then fail with ENOSYS. */
static void receive_listener(void *owner, short revents)
{
    int fds[SOCKET_MAX_FDS];
    size_t count = 0;
    uint32_t slot = 0;
    (void)owner;
    (void)revents;
    if (socket_receive(dispatcher.receiver.fd, &slot, sizeof(slot), fds, &count) < 0 || count != 1)
        return;
    AUTO_CLOSE int fd = fds[0];
    struct listener *listener = malloc(sizeof(*listener));
    if (!listener)
        return;
    *listener = (struct listener){ .next = dispatcher.listeners,
                                   .number = ++dispatcher.last_number,
                                   .slot = slot,
                                   .watch = { .ready = on_listener, .owner = listener, .is_urgent = true } };
    dispatcher.listeners = listener;
    /* From Linux 6.6 the caller and the guest can hand one CPU back and forth, which is far quicker than waking
     * another. */
    (void)ioctl(fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    watch_set(dispatcher.loop, &listener->watch, take_fd(&fd), POLLIN);
}

int notify_register(struct loop *loop, enum notified_call call, enum notify_need need, notify_handler *handler,
                    void *owner, cordon_error *error)
{
    int ends[2];
    uint8_t *count = &dispatcher.handler_counts[call];
    if (*count == MAX_HANDLERS || (*count && dispatcher.handlers[call][*count - 1].run == handler))
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox was asked twice to watch one system call");
    if (!dispatcher.loop) {
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
            return fail_errno(error, "prepare to watch the commands' system calls");
        dispatcher.loop = loop;
        dispatcher.sender = ends[1];
        queue.turn.due = on_turn;
        dispatcher.receiver.ready = receive_listener;
        watch_set(loop, &dispatcher.receiver, ends[0], POLLIN);
    }
    if (handler) {
        dispatcher.handlers[call][*count].run = handler;
        dispatcher.handlers[call][(*count)++].owner = owner;
    }
    uint8_t level = !handler ? LEVEL_DEFAULT_ANSWER : need == NOTIFY_ALWAYS ? LEVEL_ALWAYS_SHOWN : LEVEL_SHOWN;
    if (dispatcher.levels.of[call] < level)
        dispatcher.levels.of[call] = level;
    dispatcher.required |= need != NOTIFY_IF_POSSIBLE;
    return 0;
}

void notify_watch_slots(void (*ended)(uint32_t slot))
{
    dispatcher.slot_ended = ended;
}

/* Linux 5.9 brought close_range together with the last thing that is needed here, adding a descriptor. */
static bool has_whole_interface(void)
{
    return syscall(SYS_close_range, 1, 0, 0) < 0 && errno == EINVAL;
}

int notify_enter(uint32_t slot)
{
    struct notify_program program;
    if (!dispatcher.loop)
        return 0;
    notify_filter_write(&program, THIS_MACHINE, &dispatcher.levels);
    AUTO_CLOSE int listener = notify_filter_listen(&program, true);
    if (listener < 0 && errno == EINVAL && !dispatcher.required && has_whole_interface())
        listener = notify_filter_listen(&program, false);
    if (listener >= 0)
        return socket_send(dispatcher.sender, &slot, sizeof(slot), &listener, 1) < 0 ? -1 : 0;
    if (dispatcher.required || (errno != EINVAL && errno != EBUSY && errno != ENOSYS))
        return -1;
    return notify_filter_load_defaults(&dispatcher.levels);
}
