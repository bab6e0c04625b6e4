#include "os/network_namespace.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/network_setup.h"
#include "os/socket_options.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { CHILD_STACK_BYTES = 64 * 1024 };

/* Shared with the child, which also shares the caller's descriptors. */
struct task {
    int network;
    struct segment_sockets *sockets; /* NULL for loopback and the low ports alone */
    const char *failed_step;
    int cause;
};

static int join(int network)
{
    if (setns(network, CLONE_NEWNET) == 0)
        return 0;
    AUTO_CLOSE int owner = ioctl(network, NS_GET_USERNS);
    return owner < 0 || setns(owner, CLONE_NEWUSER) < 0 ? -1 : setns(network, CLONE_NEWNET);
}

/* As `ip route add local default dev lo src 127.0.0.1`. Without the source, a client would call from the very address
 * that it dials, and could end up connected to itself. IPv6 picks ::1 unasked. */
static int add_local_route(int routes, uint8_t family)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr device_attribute;
        uint32_t device;
        struct rtattr source_attribute;
        uint32_t source;
    } request = {
        .header = { .nlmsg_len = sizeof(request) - (family == AF_INET ? 0 : RTA_LENGTH(sizeof(uint32_t))),
                    .nlmsg_type = RTM_NEWROUTE,
                    .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
        .route = { .rtm_family = family,
                   .rtm_table = RT_TABLE_LOCAL,
                   .rtm_protocol = RTPROT_STATIC,
                   .rtm_scope = RT_SCOPE_HOST,
                   .rtm_type = RTN_LOCAL },
        .device_attribute = { RTA_LENGTH(sizeof(uint32_t)), RTA_OIF },
        .device = LOOPBACK_INDEX,
        .source_attribute = { RTA_LENGTH(sizeof(uint32_t)), RTA_PREFSRC },
        .source = htonl(INADDR_LOOPBACK),
    };
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply = { .outcome.error = -EPROTO };
    if (send(routes, &request, request.header.nlmsg_len, 0) < 0 || recv(routes, &reply, sizeof(reply), 0) < 0)
        return -1;
    errno = -reply.outcome.error;
    return errno ? -1 : 0;
}

static int add_routes(void)
{
    AUTO_CLOSE int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (routes < 0 || add_local_route(routes, AF_INET) < 0)
        return -1;
    (void)add_local_route(routes, AF_INET6); /* a kernel may have no IPv6 */
    return 0;
}

/* Returns the step that failed. Nothing may follow a failure to join, or it would be done to the host's network. */
static const char *prepare(struct task *task)
{
    if (join(task->network) < 0)
        return "join the sandbox's network";
    if (loopback_raise() < 0)
        return "set up the sandbox's loopback";
    if (network_open_low_ports() < 0)
        return "open the low ports of the sandbox's network";
    if (!task->sockets)
        return NULL;
    if (add_routes() < 0)
        return "add routes to the sandbox's network";
    socket_tune_network_for_loopback();
    tcp_segments_open(TCP_SEGMENT_SYN, task->sockets->syns);
    tcp_segments_open(TCP_SEGMENT_RESET, task->sockets->resets);
    return NULL;
}

static int run_child(void *argument)
{
    struct task *task = argument;
    task->failed_step = prepare(task);
    task->cause = errno;
    return 0;
}

/* A process rather than a thread, since only one that stands alone can join a user namespace. It runs on this thread's
 * memory, with signals blocked so that none of the host program's handlers does, and ends without a SIGCHLD. */
static int run_in_namespace(struct task *task)
{
    AUTO_FREE char *stack = malloc(CHILD_STACK_BYTES);
    sigset_t all;
    sigset_t before;
    if (!stack)
        return -1;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = clone(run_child, stack + CHILD_STACK_BYTES, CLONE_VM | CLONE_FILES | CLONE_VFORK, task);
    if (child < 0)
        task->cause = errno;
    else
        waitpid(child, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = task->cause;
    return task->failed_step ? -1 : 0;
}

int network_namespace_prepare(pid_t inside, struct segment_sockets *sockets, cordon_error *error)
{
    char path[64];
    struct stat own;
    struct stat theirs;
    text_print(path, sizeof(path), "/proc/%d/ns/net", inside);
    AUTO_CLOSE int network = open(path, O_RDONLY | O_CLOEXEC);
    if (network < 0 || fstat(network, &theirs) < 0 || stat("/proc/thread-self/ns/net", &own) < 0)
        return fail_errno(error, "find the sandbox's network");
    if (own.st_dev == theirs.st_dev && own.st_ino == theirs.st_ino)
        return fail(error, CORDON_ERROR_REFUSED, "an allow-list needs a sandbox with a network of its own");
    struct task task = { .network = network, .failed_step = "start a process", .cause = ENOMEM };
    task.sockets = sockets;
    return run_in_namespace(&task) < 0 ? fail_errno(error, "%s", task.failed_step) : 0;
}

int network_namespace_raise_loopback(pid_t inside, cordon_error *error)
{
    return network_namespace_prepare(inside, NULL, error);
}
