/* probe ACTION [ARG...]
 * Tries one thing that a shell cannot. Prints "ok", or the name of the error and exits with 1. It is static, so that
 * it runs in any image. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FAR_FUTURE_CALL = 900, X32_CALL_BIT = 0x40000000, SIGNAL_WATCH_S = 600 };

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in internet;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* A port of 127.0.0.1, "@NAME" for an abstract socket, or a path. */
static struct address parse_address(const char *text)
{
    struct address address = { .size = sizeof(address.internet) };
    if (text[strspn(text, "0123456789")] == '\0') {
        address.internet = (struct sockaddr_in){ .sin_family = AF_INET,
                                                 .sin_port = htons((uint16_t)number(text)),
                                                 .sin_addr = { htonl(INADDR_LOOPBACK) } };
        return address;
    }
    address.local.sun_family = AF_UNIX;
    snprintf(address.local.sun_path, sizeof(address.local.sun_path), "%s", text);
    address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(address.local.sun_path));
    if (text[0] == '@')
        address.local.sun_path[0] = '\0';
    return address;
}

static int connect_to(const struct address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, &address->any, address->size) == 0 ? fd : -1;
}

static bool passes_byte(int from, int to)
{
    char byte = 0;
    return write(from, "\n", 1) == 1 && read(to, &byte, 1) == 1 && byte == '\n';
}

static bool do_connect(char **args)
{
    struct address address = parse_address(args[0]);
    int fd = connect_to(&address);
    char greeting;
    return fd >= 0 && read(fd, &greeting, 1) == 1;
}

static bool do_send(char **args)
{
    struct address address = parse_address(args[0]);
    int pair[2] = { socket(address.any.sa_family, SOCK_DGRAM, 0) };
    /* One end of a pair can address others just as well. */
    if (pair[0] < 0 && socketpair(address.any.sa_family, SOCK_DGRAM, 0, pair) < 0)
        return false;
    return sendto(pair[0], "probe", 5, 0, &address.any, address.size) == 5;
}

static bool do_talk(char **args)
{
    struct address address = parse_address(args[0]);
    int listener = socket(address.any.sa_family, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, &address.any, address.size) < 0 || listen(listener, 1) < 0 ||
        (address.any.sa_family == AF_INET && getsockname(listener, &address.any, &address.size) < 0))
        return false;
    int client = connect_to(&address);
    return client >= 0 && passes_byte(client, accept(listener, NULL, NULL));
}

static bool do_pair(char **args)
{
    int pair[2];
    (void)args;
    return socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && passes_byte(pair[0], pair[1]);
}

static bool do_openpty(char **args)
{
    int master;
    int device;
    (void)args;
    return openpty(&master, &device, NULL, NULL, NULL) == 0 && passes_byte(master, device);
}

static bool do_semaphore(char **args)
{
    return sem_open(args[0], O_CREAT | O_EXCL, 0600, 1) != SEM_FAILED && sem_unlink(args[0]) == 0;
}

static bool do_rename(char **args)
{
    return rename(args[0], args[1]) == 0;
}

static bool do_link(char **args)
{
    return link(args[0], args[1]) == 0;
}

static bool do_truncate(char **args)
{
    return truncate(args[0], 0) == 0;
}

static bool do_open_truncating(char **args)
{
    return open(args[0], O_RDONLY | O_TRUNC) >= 0;
}

static bool do_open(char **args)
{
    return open(args[0], O_RDONLY) >= 0;
}

static bool do_may_write(char **args)
{
    return access(args[0], W_OK) == 0;
}

static bool do_fchmod(char **args)
{
    return fchmod(number(args[0]), 0777) == 0;
}

static bool do_unmount(char **args)
{
    return umount2(args[0], MNT_DETACH) == 0;
}

static bool do_descriptors(char **args)
{
    (void)args;
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf("%d ", fd);
    return true;
}

/* Address space with no memory behind it, as garbage collectors and sanitizers take it. */
static bool do_reserve(char **args)
{
    size_t size = (size_t)number(args[0]) << 30;
    return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

/* With every argument zero, so that the call does nothing but show whether it is let through. */
static bool do_call(char **args)
{
    static const struct {
        const char *name;
        long number;
    } calls[] = {
        { "clone3", SYS_clone3 },
        { "io_uring_setup", SYS_io_uring_setup },
        { "future", FAR_FUTURE_CALL },
        { "bpf", SYS_bpf },
        { "keyctl", SYS_keyctl },
        { "open_by_handle_at", SYS_open_by_handle_at },
        { "perf_event_open", SYS_perf_event_open },
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++)
        if (strcmp(calls[i].name, args[0]) == 0)
            return syscall(calls[i].number, 0L, 0L, 0L, 0L, 0L) >= 0;
    abort();
}

#ifdef __x86_64__
static bool do_x32(char **args)
{
    (void)args;
    return syscall(X32_CALL_BIT | SYS_getpid) == getpid();
}
#endif

static bool do_user_namespace(char **args)
{
    if (strcmp(args[0], "unshare") == 0)
        return unshare(CLONE_NEWUSER) == 0;
    long pid = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0L, 0L, 0L, 0L);
    if (pid == 0)
        _exit(0);
    return pid > 0 && wait(NULL) == pid;
}

/* Seizing does not stop the process, and ends when we do. */
static bool do_trace(char **args)
{
    return ptrace(PTRACE_SEIZE, number(args[0]), NULL, NULL) == 0;
}

static bool do_debug_child(char **args)
{
    (void)args;
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0);
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFSTOPPED(status) && ptrace(PTRACE_CONT, child, NULL, NULL) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

/* Types the text into every terminal within reach. The kernel ignores the request's upper half; a filter must too. */
static bool do_inject(char **args)
{
    const int fds[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, open("/dev/tty", O_RDWR) };
    const unsigned long requests[] = { TIOCSTI, TIOCSTI | 1UL << 32 };
    bool injected = false;
    for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]) * 2; i++)
        for (const char *key = args[0]; *key; key++)
            injected |= syscall(SYS_ioctl, fds[i / 2], requests[i % 2], key) == 0;
    return injected;
}

static bool do_console(char **args)
{
    char get_shift_state = 6;
    (void)args;
    return ioctl(STDIN_FILENO, TIOCLINUX, &get_shift_state) == 0;
}

/* Names each signal as it comes, until SIGUSR2. */
static bool do_signals(char **args)
{
    const int watched[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH };
    sigset_t set;
    (void)args;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof(watched) / sizeof(watched[0]); i++)
        sigaddset(&set, watched[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    alarm(SIGNAL_WATCH_S);
    puts("ready");
    for (int received; fflush(stdout) == 0 && sigwait(&set, &received) == 0 && received != SIGUSR2;) {
        struct winsize size;
        if (received == SIGWINCH && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
            printf("got WINCH %dx%d\n", size.ws_row, size.ws_col);
        else
            printf("got %s\n", sigabbrev_np(received));
    }
    return true;
}

static bool do_dispositions(char **args)
{
    sigset_t blocked;
    (void)args;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    for (int i = 1; i <= SIGSYS; i++) {
        struct sigaction action;
        if (sigismember(&blocked, i) || (sigaction(i, NULL, &action) == 0 && action.sa_handler != SIG_DFL))
            printf("%s ", sigabbrev_np(i));
    }
    return true;
}

/* Leaves a grandchild in a session of its own, deaf to polite signals, for ten minutes. The argument marks it. */
static bool do_linger(char **args)
{
    int settled[2];
    char byte;
    (void)args;
    if (pipe(settled) < 0)
        return false;
    if (fork() == 0) {
        if (setsid() < 0 || fork() != 0)
            _exit(0);
        signal(SIGTERM, SIG_IGN);
        signal(SIGHUP, SIG_IGN);
        if (write(settled[1], "", 1) != 1)
            _exit(1);
        closefrom(0);
        sleep(SIGNAL_WATCH_S);
        _exit(0);
    }
    close(settled[1]);
    return read(settled[0], &byte, 1) == 1 && wait(NULL) > 0;
}

static const struct {
    const char *name;
    int argument_count;
    bool (*run)(char **args);
} actions[] = {
#ifdef __x86_64__
    { "x32", 0, do_x32 },
#endif
    { "call", 1, do_call },
    { "connect", 1, do_connect },
    { "console", 0, do_console },
    { "debug-child", 0, do_debug_child },
    { "descriptors", 0, do_descriptors },
    { "dispositions", 0, do_dispositions },
    { "fchmod", 1, do_fchmod },
    { "inject", 1, do_inject },
    { "linger", 1, do_linger },
    { "link", 2, do_link },
    { "may-write", 1, do_may_write },
    { "open", 1, do_open },
    { "open-truncating", 1, do_open_truncating },
    { "openpty", 0, do_openpty },
    { "pair", 0, do_pair },
    { "rename", 2, do_rename },
    { "reserve", 1, do_reserve },
    { "semaphore", 1, do_semaphore },
    { "send", 1, do_send },
    { "signals", 0, do_signals },
    { "talk", 1, do_talk },
    { "trace", 1, do_trace },
    { "truncate", 1, do_truncate },
    { "unmount", 1, do_unmount },
    { "user-namespace", 1, do_user_namespace },
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof(actions) / sizeof(actions[0]); i++) {
        if (argc == actions[i].argument_count + 2 && strcmp(actions[i].name, argv[1]) == 0) {
            bool succeeded = actions[i].run(argv + 2);
            const char *cause = errno ? strerrorname_np(errno) : NULL;
            if (succeeded)
                puts("ok");
            else
                puts(cause ? cause : "failed");
            return !succeeded;
        }
    }
    fputs("probe: no such action, or the wrong number of arguments\n", stderr);
    return 2;
}
