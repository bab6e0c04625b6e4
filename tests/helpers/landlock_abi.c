/* landlock_abi N COMMAND [ARG...]
 * Becomes the command, on a kernel that claims Landlock ABI N, or none for 0. A program that believes it then asks for
 * only what that ABI has, and the kernel enforces only that. A detached process answers the version queries. */
#include "protocol/message.h"

#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_HELPER_FAILED = 99, QUERY_VERSION = 1 };

static int intercept_queries(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, QUERY_VERSION, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };
    if (geteuid() != 0)
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
}

/* Until the last process under the filter is gone. */
static void answer_queries(int socket, long abi)
{
    char byte;
    int fds[MESSAGE_MAX_FDS];
    size_t count = 0;
    setsid();
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
    if (socket_receive(STDIN_FILENO, &byte, 1, fds, &count) != 1 || count != 1)
        return;
    struct pollfd listener = { .fd = fds[0], .events = POLLIN };
    while (poll(&listener, 1, -1) > 0 && (listener.revents & POLLIN)) {
        struct seccomp_notif query = { 0 };
        if (ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &query) == 0)
            ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){ .id = query.id, .val = abi, .error = abi ? 0 : -EOPNOTSUPP });
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_HELPER_FAILED, "usage: landlock_abi N COMMAND [ARG...]");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        err(EXIT_HELPER_FAILED, "make a socket pair");
    pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            answer_queries(ends[1], strtol(argv[1], NULL, 10));
        _exit(EXIT_SUCCESS);
    }
    int listener = child > 0 && waitpid(child, NULL, 0) == child ? intercept_queries() : -1;
    if (listener < 0 || socket_send(ends[0], "", 1, &listener, 1) != 1)
        err(EXIT_HELPER_FAILED, "intercept the version query");
    execvp(argv[2], argv + 2);
    err(EXIT_HELPER_FAILED, "run %s", argv[2]);
}
